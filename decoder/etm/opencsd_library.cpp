#include "decoder/etm/opencsd_library.h"

#include <dlfcn.h>
#include <opencsd/ocsd_if_version.h>

#include <stdexcept>
#include <string>

#include "decoder/shared_library.h"

namespace ptdecode::etm {
namespace {

OpenCsdLibrary load_opencsd() {
  const std::string file = "libopencsd_c_api.so." + std::to_string(OCSD_VER_MAJOR);
  void* const handle = load_library(file);
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = handle != nullptr ? reinterpret_cast<Function>(dlsym(handle, name)) : nullptr;
    if (function == nullptr) throw std::runtime_error("this needs OpenCSD, but " + file + " cannot be loaded");
  };
  OpenCsdLibrary library{};
  find(library.def_errlog_init, "ocsd_def_errlog_init");
  find(library.create_dcd_tree, "ocsd_create_dcd_tree");
  find(library.destroy_dcd_tree, "ocsd_destroy_dcd_tree");
  find(library.dt_create_decoder, "ocsd_dt_create_decoder");
  find(library.dt_set_gen_elem_outfn, "ocsd_dt_set_gen_elem_outfn");
  find(library.dt_add_callback_mem_acc, "ocsd_dt_add_callback_mem_acc");
  find(library.dt_attach_packet_callback, "ocsd_dt_attach_packet_callback");
  find(library.dt_process_data, "ocsd_dt_process_data");
  find(library.pkt_str, "ocsd_pkt_str");
  return library;
}

}  // namespace

const OpenCsdLibrary& opencsd_library() {
  static const OpenCsdLibrary library = load_opencsd();
  return library;
}

}  // namespace ptdecode::etm

// OpenCSD is loaded on first use: few traces need it, and linking it would slow the start of every run.
#pragma once

#include <opencsd/c_api/opencsd_c_api.h>

namespace ptdecode::etm {

/// The functions ocsd_NAME.
struct OpenCsdLibrary {
  decltype(&ocsd_def_errlog_init) def_errlog_init;
  decltype(&ocsd_create_dcd_tree) create_dcd_tree;
  decltype(&ocsd_destroy_dcd_tree) destroy_dcd_tree;
  decltype(&ocsd_dt_create_decoder) dt_create_decoder;
  decltype(&ocsd_dt_set_gen_elem_outfn) dt_set_gen_elem_outfn;
  decltype(&ocsd_dt_add_callback_mem_acc) dt_add_callback_mem_acc;
  decltype(&ocsd_dt_attach_packet_callback) dt_attach_packet_callback;
  decltype(&ocsd_dt_process_data) dt_process_data;
  decltype(&ocsd_pkt_str) pkt_str;
};

/// Thread-safe. Throws std::runtime_error if OpenCSD is not installed.
const OpenCsdLibrary& opencsd_library();

}  // namespace ptdecode::etm

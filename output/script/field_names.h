#pragma once

#include <string_view>

namespace ptdecode::script {

/// What -F takes, in the order of the enum Field. The command lists them in its help.
inline constexpr std::string_view kFieldNames =
    "comm pid tid cpu misc tod time period event flags trace synth callindent ip addr sym symoff dso dsoff srcline "
    "srccode insn insnlen disasm ipc brstack brstacksym brstackoff brstackinsn brstackinsnlen brstackdisasm iregs "
    "uregs weight ins_lat data_src phys_addr data_page_size code_page_size bpf-output metric machine_pid vcpu";

}  // namespace ptdecode::script

ptdecode_layer(record ptdecode_session)

# All that the command sees of this layer. It is no part of the library.
ptdecode_header_view(record_front
  record/probe/probe.h
  record/recorder.h
)
add_library(ptdecode_record_front INTERFACE)
target_link_libraries(ptdecode_record_front INTERFACE ptdecode_record_front_headers $<LINK_ONLY:ptdecode_record>)

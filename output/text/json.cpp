#include "output/text/json.h"

#include "output/text/escape.h"

namespace ptdecode {

std::string json_text(const Json& value) {
  return harmless_json(value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::string json_array_start(Json head, const char* member) {
  head[member] = Json::array();
  std::string text = json_text(head);
  text.resize(text.size() - kJsonArrayEnd.size());
  return text;
}

}  // namespace ptdecode

// A ptdecode_error cannot grow, so its kind is kept in the last byte of the message, after the NUL.
#include <cstdio>

#include "bindings/c/boundary.h"

namespace {

constexpr size_t kKindByte = sizeof(ptdecode_error::message) - 1;

}  // namespace

void ptdecode::c::describe_exception(ptdecode_error* error) {
  if (error == nullptr) return;
  const auto fill = [&](char kind, const char* message) {
    std::snprintf(error->message, kKindByte, "%s", message);
    error->message[kKindByte] = kind;
  };
  try {
    throw;
  } catch (const BadInput& thrown) {
    fill(PTDECODE_ERROR_BAD_INPUT, thrown.what());
  } catch (const BadOption& thrown) {
    fill(PTDECODE_ERROR_BAD_OPTION, thrown.what());
  } catch (const std::invalid_argument& thrown) {
    fill(PTDECODE_ERROR_BAD_OPTION, thrown.what());
  } catch (const CannotAnswer& thrown) {
    fill(PTDECODE_ERROR_CANNOT_ANSWER, thrown.what());
  } catch (const LimitExceeded& thrown) {
    fill(PTDECODE_ERROR_LIMIT_EXCEEDED, thrown.what());
  } catch (const Unsupported& thrown) {
    fill(PTDECODE_ERROR_UNSUPPORTED, thrown.what());
  } catch (const std::bad_alloc&) {
    fill(PTDECODE_ERROR_NO_MEMORY, "out of memory");
  } catch (const std::exception& thrown) {
    fill(PTDECODE_ERROR_OTHER, thrown.what());
  }
}

int ptdecode_error_kind(const ptdecode_error* error) {
  return error != nullptr ? static_cast<unsigned char>(error->message[kKindByte]) : int{PTDECODE_ERROR_OTHER};
}

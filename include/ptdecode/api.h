#pragma once

/* Marks what the shared library exports. */
#define PTDECODE_API __attribute__((visibility("default")))

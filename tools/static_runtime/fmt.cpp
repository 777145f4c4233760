// The compiled part of fmt 9, from its own headers. libfmt.so would bring in libstdc++.so, and there is no libfmt.a.
#include <fmt/format-inl.h>

// The templates that the headers declare, and leave to the library.
template char fmt::detail::decimal_point_impl<char>(locale_ref);
template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::dragonbox::to_decimal<float>(float) noexcept -> decimal_fp<float>;
template auto fmt::detail::dragonbox::to_decimal<double>(double) noexcept -> decimal_fp<double>;

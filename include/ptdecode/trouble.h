// What was skipped, lost or guessed while a recording was read and decoded.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>

namespace ptdecode {

/// The texts are for people, and may hold the recording's own bytes. Programs go by `kind`.
struct Trouble {
  /// Later releases may add kinds at the end.
  enum class Kind : std::uint8_t {
    Damage,     ///< a part of the recording is missing or broken, and was skipped or repaired
    Undecoded,  ///< a part of it is of a kind that ptdecode cannot use
    Lost,       ///< the kernel dropped records other than trace
    Gap,        ///< the decoded trace has errors, overflows or lost data
    Binary,     ///< a binary is missing or of another build. If trace was lost by that, there is a Gap too.
    Guess,      ///< the answer rests on something that the recording does not tell
    Note,       ///< the answer is not quite what was asked for
  };

  Kind kind = Kind::Note;
  std::string cause{};
  std::string remedy{};  ///< empty if none is known
  std::string binary{};  ///< as `script` prints it; empty if it is not about one
  std::string place{};   ///< where in the recording, such as "byte 4096"; empty if that is not known

  /// Whether some of what ran is missing from the answers.
  bool is_loss() const {
    return kind == Kind::Damage || kind == Kind::Undecoded || kind == Kind::Lost || kind == Kind::Gap;
  }

  /// As `Trace::warnings` gives it. The cause tells the place too.
  std::string line() const {
    return (binary.empty() ? "" : binary + ": ") + cause + (remedy.empty() ? "" : "; " + remedy);
  }

  bool operator==(const Trouble&) const = default;
};

/// The verdict on a recording's health, which is the same for every command: whether nothing was lost.
inline bool is_whole(std::span<const Trouble> troubles) { return std::ranges::none_of(troubles, &Trouble::is_loss); }

}  // namespace ptdecode

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace turnout::cli {

enum class Colour { Red = 31, Green = 32 };

/// In colour if standard output is a terminal, and NO_COLOR is not set.
std::string painted(std::string_view text, Colour colour);

/// Rewrites one line of standard error, if that is a terminal. An empty text clears it.
void show_progress(std::string_view text);

/// Without the control characters that a file's names may hold.
std::string printable(std::string text);

/// Aligns the first `text_columns` to the left and the others to the right.
std::string format_table(const std::vector<std::vector<std::string>>& rows, size_t text_columns);

/// " Did you mean X?" if one of the candidates is a few edits away; else empty.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace turnout::cli

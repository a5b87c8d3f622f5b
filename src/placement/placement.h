#pragma once

#include "graph/origin.h"
#include "placement/assignment.h"

namespace turnout {

/// Gives every compute node a provider, or throws ErrorCode::Placement. `origins` are the nodes of the file.
Assignment place(const Graph& graph, std::span<const Origin> origins, Candidates candidates, std::span<const Pin> pins);

/// The provider that a node of the file is pinned to, or else the first that is usable; null if there is none.
const Provider* first_choice(const Origin& origin, Candidates candidates, std::span<const Pin> pins);

// Its steps.

/// Throws for a pin that names no listed provider, matches no node of the file, or cannot be met.
void apply_pins(Assignment& assignment, std::span<const Origin> origins, std::span<const Pin> pins);

/// Of the nodes that the candidate has been given, keeps the stretch with the most work that fits its memory.
void keep_what_fits(Assignment& assignment, int candidate);

/// Moves each group of light nodes that only sits between two copies to its neighbours' provider.
void merge_costly_islands(Assignment& assignment);

/// `*` stands for any text and `?` for any one byte. All else stands for itself, since names are full of brackets.
bool matches_glob(std::string_view pattern, std::string_view text);

}  // namespace turnout

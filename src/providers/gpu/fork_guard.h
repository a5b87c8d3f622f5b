#pragma once

// A driver's threads do not survive fork(), so in the child a call would wait for ever. These take no lock, and come
// before any that is taken, since another thread may have held it at the fork.

namespace turnout::gpu {

/// Call it before a driver is first touched.
void watch_for_forks();
bool is_forked();
/// Throws ProviderError in such a child.
void require_not_forked();

}  // namespace turnout::gpu

#pragma once

// NORM believes the lengths and sizes in a packet, and a wrong one can crash it. So the kernel drops whatever has
// not the shape of a packet that tpmon sends. These return whether the socket took the filter.

namespace tpmon::multicast {

bool sift_for_norm(int socket);
bool sift_for_beats(int socket);

}  // namespace tpmon::multicast

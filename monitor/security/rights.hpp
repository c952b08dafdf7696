#pragma once

// The words of authority records. What a record allows is decided in SQL. These throw Error(Reason::usage).

#include <string>
#include <vector>

namespace tpmon::security {

bool is_right(const std::string& word);

// The single rights, in lower case, that words such as PUT and ALLMQI stand for on a type of object.
std::vector<std::string> expand_rights(const std::string& family, const std::vector<std::string>& words);

// The profile as it is stored. Any for the queue manager but '@class' is 'self'.
std::string checked_profile(const std::string& family, const std::string& profile);

}  // namespace tpmon::security

#pragma once

// Small conveniences over Proton's C interface.

#include <proton/codec.h>
#include <proton/condition.h>
#include <proton/engine.h>

#include <algorithm>
#include <memory>
#include <string_view>

#include "base/error.hpp"

namespace tpmon::amqp {

inline std::string_view view(pn_bytes_t bytes) {
  return {bytes.start, bytes.size};
}

inline pn_bytes_t bytes_of(std::string_view text) {
  return {text.size(), text.data()};
}

inline std::string or_empty(const char* text) {
  return text == nullptr ? "" : text;
}

using Data = std::unique_ptr<pn_data_t, decltype(&pn_data_free)>;

// Positioned on the value, whose outline has been checked.
inline Data decode_value(std::string_view encoded) {
  Data data(pn_data(16), pn_data_free);
  if (pn_data_decode(data.get(), encoded.data(), encoded.size()) < 0)
    throw Error(Reason::usage, "a value cannot be decoded");
  pn_data_rewind(data.get());
  pn_data_next(data.get());
  return data;
}

// Empty if it holds nothing.
inline std::string encode_value(pn_data_t* data) {
  std::string encoded(std::max<ssize_t>(0, pn_data_encoded_size(data)), '\0');
  if (!encoded.empty()) encoded.resize(std::max<ssize_t>(0, pn_data_encode(data, encoded.data(), encoded.size())));
  return encoded;
}

// Positions the map on the key's value, if it has one.
inline bool find_key(pn_data_t* map, std::string_view key) {
  pn_data_rewind(map);
  if (!pn_data_next(map) || pn_data_type(map) != PN_MAP) return false;
  for (pn_data_enter(map); pn_data_next(map);) {
    const bool is_it = view(pn_data_get_bytes(map)) == key;
    if (pn_data_next(map) && is_it) return true;
  }
  return false;
}

inline std::string text_at(pn_data_t* map, std::string_view key) {
  return find_key(map, key) ? std::string(view(pn_data_get_bytes(map))) : "";
}

// Adds a map whose keys are symbols.
template <class Map>
void put_map(pn_data_t* data, const Map& texts) {
  pn_data_put_map(data);
  pn_data_enter(data);
  for (const auto& [key, value] : texts) {
    pn_data_put_symbol(data, bytes_of(key));
    pn_data_put_string(data, bytes_of(value));
  }
  pn_data_exit(data);
}

inline bool has_capability(pn_data_t* all, std::string_view wanted) {
  pn_data_rewind(all);
  pn_data_next(all);
  if (pn_data_type(all) != PN_ARRAY && pn_data_type(all) != PN_LIST) return view(pn_data_get_symbol(all)) == wanted;
  for (pn_data_enter(all); pn_data_next(all);) {
    if (view(pn_data_get_symbol(all)) == wanted) return true;
  }
  return false;
}

inline bool has_capability(pn_terminus_t* terminus, std::string_view wanted) {
  return has_capability(pn_terminus_capabilities(terminus), wanted);
}

}  // namespace tpmon::amqp

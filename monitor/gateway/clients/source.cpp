#include "monitor/gateway/clients/source.hpp"

#include "base/amqp/addresses.hpp"

namespace tpmon::gateway {
namespace {

constexpr std::uint64_t selector_filter = 0x468C'0000'0004;
constexpr std::uint64_t no_local_filter = 0x468C'0000'0003;

selector::Selector parse_selector(std::string_view value) {
  try {
    const auto text = content_of(value);
    if (!text) throw Error(Reason::usage, "it is not a string");
    return selector::parse(*text);
  } catch (const Error& error) {
    throw Refused(MqReason::selector_syntax_error, std::string("the selector is unsound: ") + error.what());
  }
}

}  // namespace

Filters filters_of(pn_terminus_t* source) {
  Filters filters;
  const std::string map = encode_value(pn_terminus_filter(source));
  const std::vector<std::string_view> items = items_of(map);
  for (std::size_t i = 1; i < items.size(); i += 2) {
    const auto [descriptor, value] = described_parts(items[i]);
    if (describes(descriptor, selector_filter, "apache.org:selector-filter:string") && filters.selector.empty()) {
      filters.selector = parse_selector(value);
    } else if (describes(descriptor, no_local_filter, "apache.org:no-local-filter:list")) {
      filters.no_local = true;
    } else if (items[i] != encoded_null) {
      throw Refused(MqReason::selection_not_available,
                    "a source may have one selector and no-local, and no other filter");
    }
  }
  return filters;
}

// The links that share a subscription differ from a bar on. One that is not durable is apart from any that is.
dbq::Subscriber subscriber_of(pn_link_t* link, const std::string& topic, const Filters& filters,
                              const std::string& container) {
  pn_terminus_t* source = pn_link_remote_source(link);
  const bool is_shared = has_capability(source, "shared");
  std::string name = or_empty(pn_link_name(link));
  if (is_shared) name = name.substr(0, name.find('|'));
  const bool is_global = has_capability(source, global_capability);
  if (!is_global) name = container + ":" + name;
  dbq::Subscriber subscriber{.filter = topic,
                             .hears_multicast = has_capability(source, multicast_capability),
                             .selector = filters.selector,
                             .replaces = has_capability(source, "topic"),
                             .client = is_global ? "" : container};
  if (filters.no_local) subscriber.deaf_to = container;
  if (pn_terminus_get_durability(source) != PN_NONDURABLE) {
    subscriber.durable_name = name;
  } else if (is_shared) {
    subscriber.shared_name = name + "|volatile";
  }
  return subscriber;
}

bool looks_up(pn_link_t* link) {
  pn_terminus_t* source = pn_link_remote_source(link);
  return pn_terminus_get_address(source) == nullptr && !pn_terminus_is_dynamic(source);
}

dbq::Subscriber looked_up(pn_link_t* link, const std::string& user, const std::string& container) {
  const std::string name = or_empty(pn_link_name(link));
  if (name.ends_with(global_suffix))
    return {.user = user, .durable_name = name.substr(0, name.size() - global_suffix.size()), .client = ""};
  return {.user = user, .durable_name = container + ":" + name, .client = container};
}

void describe_source(pn_terminus_t* source, const dbq::Subscriber& subscriber) {
  pn_terminus_set_type(source, PN_SOURCE);
  pn_terminus_set_address(source, (topic_scheme + subscriber.filter).c_str());
  pn_terminus_set_durability(source, PN_DELIVERIES);
  pn_terminus_set_expiry_policy(source, PN_EXPIRE_NEVER);
  pn_terminus_set_distribution_mode(source, PN_DIST_MODE_COPY);
  pn_data_clear(pn_terminus_capabilities(source));
  pn_data_put_symbol(pn_terminus_capabilities(source), bytes_of("topic"));
  pn_data_clear(pn_terminus_filter(source));
  if (!subscriber.selector.empty())
    pn_data_fill(pn_terminus_filter(source), "{sDLS}", "jms-selector", selector_filter,
                 subscriber.selector.text.c_str());
}

}  // namespace tpmon::gateway

#pragma once

// What the sections of an AMQP message come to as text. These throw Error(Reason::usage).

#include <proton/message.h>

#include "base/amqp/encoding.hpp"
#include "base/amqp/proton.hpp"
#include "base/properties.hpp"

namespace tpmon::amqp {

// The sections before the body, decoded into this thread's one message.
pn_message_t* decode_head(const std::vector<Section>& sections);
std::string encode_head(pn_message_t* head);

// Whether it is data, a string or a binary.
bool is_plain(const Section& section);
// The bytes of a plain body, and JSON for any other.
std::string body_of(const std::vector<Section>& sections);
// A string as it is, nothing for a null, and JSON for any other value.
std::string text_of(pn_data_t* value);

// The application properties that have a form as text. A null is an empty text, if it is wanted.
std::vector<NamedValue> properties_of(pn_message_t* message, bool with_nulls);
void set_properties(pn_message_t* message, const std::vector<NamedValue>& properties);

// The properties that SQL and services see, and what selectors need of the other fields, as JSON. Empty for none.
std::string stored_properties(pn_message_t* message);
std::string stored_labels(pn_message_t* message);
// By the usual convention, the reply to a request with no correlation id has the request's message id as one.
bool borrows_its_id(pn_message_t* message);

std::string id_text(const pn_atom_t& id);
void set_correlation_id(pn_message_t* message, const std::string& text);

}  // namespace tpmon::amqp

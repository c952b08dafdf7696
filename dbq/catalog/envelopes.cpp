#include "dbq/catalog/envelopes.hpp"

#include "base/amqp/sections.hpp"

namespace tpmon::dbq {
namespace {

void add_json(Array& array, const std::string& json) {
  json.empty() ? array.add_null() : array.add(json);
}

void describe_table(Connection& connection, const std::string& table) {
  connection.script("DECLARE envelopes NO SCROLL CURSOR FOR SELECT ctid::text, envelope FROM " + table +
                    " WHERE envelope <> ''");
  for (Result rows; (rows = connection.query("FETCH 100 FROM envelopes", {}, Format::binary)).rows() > 0;) {
    Array properties(Array::Of::bytea);
    Array labels(Array::Of::bytea);
    for (int row = 0; row < rows.rows(); ++row) {
      pn_message_t* head = amqp::decode_head(amqp::split_message(rows.bytes(row, 1)));
      add_json(properties, amqp::stored_properties(head));
      add_json(labels, amqp::stored_labels(head));
    }
    connection.query(
        "UPDATE " + table +
            " SET properties = dbq_store.properties_from(its_properties),"
            " labels = dbq_store.properties_from(its_labels)"
            " FROM unnest($1::text[]::tid[], $2::bytea[], $3::bytea[]) each(place, its_properties, its_labels)"
            " WHERE ctid = place AND ctid = ANY ($1::text[]::tid[])",
        {text_array(rows.texts()), properties, labels});
  }
  connection.script("CLOSE envelopes");
}

}  // namespace

void describe_envelopes(Connection& connection) {
  for (const char* table : {"dbq_store.message", "dbq_store.dead_letter"}) describe_table(connection, table);
}

}  // namespace tpmon::dbq

#include "monitor/runtime/redaction.hpp"

#include <gtest/gtest.h>

namespace tpmon::runtime {
namespace {

TEST(Redaction, WhatAnErrorQuotesOfTheBody_IsLeftOut) {
  const std::string body = R"({"card": "4111111111111111", "pin": "x7", "account": 42})";
  EXPECT_EQ(without_body("cannot pay " + body, body), "cannot pay [...]");
  EXPECT_EQ(without_body("card 4111111111111111 is void", body), "card [...] is void");
  EXPECT_EQ(without_body("invalid input syntax for type integer: \"x7\"", body),
            "invalid input syntax for type integer: \"[...]\"");
  EXPECT_EQ(without_body("Key (id)=(42) already exists", body), "Key (id)=([...]) already exists");
  EXPECT_EQ(without_body("no such order: 17", "17\n"), "no such order: [...]");
}

TEST(Redaction, ATableOrColumnNamedLikeAField_IsKept) {
  const std::string error = R"(null value in column "id" of relation "account" violates not-null constraint)";
  EXPECT_EQ(without_body(error, R"({"id": null, "account": 42})"), error);
}

TEST(Redaction, AnErrorThatQuotesNothing_IsWhole) {
  for (const char* body : {"", " ", "e", "something else entirely"})
    EXPECT_EQ(without_body("relation \"books\" does not exist", body), "relation \"books\" does not exist");
}

}  // namespace
}  // namespace tpmon::runtime

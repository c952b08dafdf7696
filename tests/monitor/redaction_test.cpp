#include "monitor/worker/redaction.hpp"

#include <gtest/gtest.h>

namespace tpmon::worker {
namespace {

TEST(Redaction, WhatAnErrorQuotesOfTheBody_IsLeftOut) {
  const std::string body = R"({"card": "4111111111111111", "pin": "x7", "account": 42})";
  EXPECT_EQ(without_body("cannot pay " + body, body), "cannot pay [...]");
  EXPECT_EQ(without_body("card 4111111111111111 is void", body), "card [...] is void");
  EXPECT_EQ(without_body("invalid input syntax for type integer: \"x7\"", body),
            "invalid input syntax for type integer: \"[...]\"");
  EXPECT_EQ(without_body("Key (id)=(42) already exists", body), "Key (id)=([...]) already exists");
  EXPECT_EQ(without_body(R"(all {"{\"pin\": \"9876\", \"to\": \"Zoë\"}"})", R"({"pin":"9876","to":"Zo\u00eb"})"),
            R"(all {"{\"[...]\": \"[...]\", \"[...]\": \"[...]\"[...]"})");
  EXPECT_EQ(without_body("no such order: 17", "17\n"), "no such order: [...]");
}

TEST(Redaction, ATableOrColumnNamedLikeAField_IsKept) {
  const std::string error = R"(null value in column "id" of relation "account" violates not-null constraint)";
  EXPECT_EQ(without_body(error, R"({"id": null, "account": 42})", std::vector<std::string>{"id", "account"}),
            error);
}

TEST(Redaction, InAnyLanguage_AQuotationIsLeftOut_AndNoCharacterIsCut) {
  const std::string body = R"({"pin": "x7", "name": "\u5c71\u7530", "note": "東京都千代田区"})";
  for (const auto& [error, logged] : std::vector<std::pair<std::string, std::string>>{
           {"ungültige Eingabesyntax: »x7«", "ungültige Eingabesyntax: »[...]«"},
           {"syntaxe invalide : « x7 »", "syntaxe invalide : « [...] »"},
           {"\"integer\"型の入力構文が不正です: \"山田\"", "\"integer\"型の入力構文が不正です: \"[...]\""},
           {"値「x7」は不正です", "値「[...]」は不正です"},
           {"住所は東京都千代田区です", "住所は[...]です"}})
    EXPECT_EQ(without_body(error, body), logged);
}

TEST(Redaction, AnEmptyQuotationOrBody_HidesNothing) {
  const std::string error = R"(commit() took '', " " and "x7")";
  EXPECT_EQ(without_body(error, "x7"), R"(commit() took '', " " and "[...]")");
  EXPECT_EQ(without_body(error, std::string_view()), error);
}

TEST(Redaction, AnErrorThatQuotesNothing_IsWhole) {
  for (const char* body : {"", " ", "e", "something else entirely"})
    EXPECT_EQ(without_body("relation \"books\" does not exist", body), "relation \"books\" does not exist");
}

}  // namespace
}  // namespace tpmon::worker

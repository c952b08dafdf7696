// The manual's commands and links.

#include <fmt/core.h>
#include <fnmatch.h>

#include <boost/algorithm/string/replace.hpp>
#include <regex>
#include <set>

#include "base/text.hpp"
#include "installed.hpp"
#include "tests/support/proxy.hpp"

namespace tpmon::test {
namespace {

namespace fs = std::filesystem;

class Manual : public Installed {
 protected:
  void follow(const std::string& page, const std::string& its_folder);
};

// "..." stands for anything.
bool fits(std::string shown, const std::string& output) {
  for (const char* special : {"\\", "[", "*", "?"}) boost::replace_all(shown, special, std::string("\\") + special);
  return fnmatch(boost::replace_all_copy(shown, "...", "*").c_str(), output.c_str(), 0) == 0;
}

// A shell block is run, a text block is what the one before it prints, and one that says so is a file to save.
void Manual::follow(const std::string& page, const std::string& its_folder) {
  const Janitor of_page(directory / its_folder);
  std::string script = from_prefix + "outputs=$PWD; trap 'tpmon stop --no-drain || true' ERR\n";
  std::map<int, std::string> shown;
  int step = 0;
  for (const Block& block : blocks_of(page)) {
    std::smatch file;
    if (block.language == "sh") {
      script += fmt::format("{{\n{}}} >\"$outputs/step-{}\" 2>&1\n", block.text, ++step);
    } else if (block.language == "text") {
      shown[step] = block.text;
    } else if (std::regex_search(block.lead, file, std::regex("Save this as `(.+)`:$"))) {
      script += fmt::format("cat >{} <<'END OF FILE'\n{}END OF FILE\n", file.str(1), block.text);
    }
  }
  EXPECT_EQ(run(script).status, 0) << run("tail step-*").out;
  ASSERT_GT(shown.size(), 1);
  for (const auto& [number, text] : shown) {
    const std::string output = read_file(directory / fmt::format("step-{}", number));
    EXPECT_TRUE(fits(text, output)) << page << " shows\n" << text << "but it printed\n" << output;
  }
}

TEST_F(Manual, TheTutorial_DoesWhatItShows) {
  follow("docs/tutorial.md", "wallets");
}

TEST_F(Manual, TheExampleInEachLanguage_DoesWhatItShows) {
  follow("docs/examples.md", "fees");
}

TEST_F(Manual, ThePagesOnFilesJobsAndTime_DoWhatTheyShow) {
  follow("docs/files.md", "files");
  follow("docs/jobs.md", "night");
  follow("docs/time.md", "clock");
}

TEST_F(Manual, TheRecipes_DoWhatTheyShow) {
  follow("docs/recipes.md", "recipes");
}

TEST_F(Manual, TheRecipeForJdbc_PutsItsBytes) {
  define("groups: {U: {access: user, queues: [REPLY]}}");
  const Proxy proxy(Server::shared().socket());
  write("Put.java",
        "class Put { public static void main(String[] words) throws Exception {\n"
        "var connection = java.sql.DriverManager.getConnection(words[0]);\n" +
            block_with("docs/recipes.md", "setBytes") + "}}");
  ok(
      fmt::format("java -cp /usr/share/java/postgresql.jar Put.java "
                  "'jdbc:postgresql://127.0.0.1:{}/{}?user=app&sslmode=disable&gssEncMode=disable'",
                  proxy.port(), sql("SELECT current_database()")));
  EXPECT_EQ(sql("SELECT encode(body, 'hex') FROM dbq.get('REPLY')"), "00ff0a");
}

TEST_F(Manual, TheReadmesFirstSystem_IsWhatItShows_AndGreets) {
  const Janitor of_readme(directory / "hello");
  EXPECT_THAT(ok(from_prefix + "HOME=$PWD\n" + first_system()), HasSubstr("Hello, world!\n"));
  EXPECT_THAT(read_file(directory / "hello/service.sql"), HasSubstr(block_with("README.md", "hello.greet")));
}

std::set<std::string> anchors_of(const fs::path& page) {
  std::set<std::string> anchors;
  for (const std::string& line : split(read_file(page), '\n')) {
    if (!line.starts_with('#')) continue;
    const std::string title = lower_case(line.substr(line.find(' ') + 1));
    anchors.insert(boost::replace_all_copy(std::regex_replace(title, std::regex("[^a-z0-9_ -]"), ""), " ", "-"));
  }
  return anchors;
}

TEST_F(Manual, EveryLink_LeadsSomewhereOnceInstalled) {
  const std::regex link(R"(\]\(([^):#]*)(?:#([^)]*))?\))");
  int links = 0;
  for (const auto& entry : fs::recursive_directory_iterator(directory / "prefix/share/doc/tpmon")) {
    const fs::path& page = entry.path();
    if (page.extension() != ".md") continue;
    const std::string text = read_file(page);
    for (std::sregex_iterator each(text.begin(), text.end(), link), end; each != end; ++each, ++links) {
      const fs::path target = each->str(1).empty() ? page : page.parent_path() / each->str(1);
      EXPECT_TRUE(fs::exists(target) && (!(*each)[2].matched || anchors_of(target).contains(each->str(2))))
          << page.filename() << " links to " << each->str();
    }
  }
  EXPECT_GT(links, 100);
}

}  // namespace
}  // namespace tpmon::test

// cmake --install, and the Debian package.

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>

#include "base/descriptor.hpp"
#include "installed.hpp"

namespace tpmon::test {
namespace {

TEST_F(Installed, AServiceAndAClient_BuildOutOfTreeWithCMakeAndWithPkgConfig) {
  write("CMakeLists.txt", block_with("docs/install.md", "find_package"));
  write("post.cpp", R"(#include <tpmon/service.hpp>
    TPMON_SERVICE(post)(tpmon::Transaction& tx, const tpmon::Message& message) {
      tx.reply("posted " + std::string(message.body()));
    })");
  write("till.cpp", R"(#include <iostream>
    #include <tpmon/client.hpp>
    int main(int, char** words) {
      tpmon::Client client("amqp://127.0.0.1:1415/APP");
      client.put("POST", {.body = words[1], .reply_to = "REPLY"});
      std::cout << client.get("REPLY", std::chrono::minutes(2))->body << "\n";
      client.accept();
      try {
        client.put("NOWHERE", {.body = "x"});
      } catch (const tpmon::client::Failure& failure) {
        std::cout << failure.code << "\n";
      }
    })");
  ok(from_prefix + "cmake -S . -B made -G Ninja; cmake --build made\n" +
     block_with("docs/install.md", "pkg-config --cflags"));

  for (const std::string place : {"made", "."}) {
    define("groups:\n  G: {queues: [POST], service: {module: " + place +
           "/libpost.so, entry: post}}\n  U: {access: user, queues: [REPLY]}");
    ok("tpmon runmqsc <<END\nDEFINE CHANNEL(APP) CHLTYPE(SVRCONN) MCAUSER('app') REPLACE\n"
       "DEFINE LISTENER(L) TRPTYPE(TCP) PORT(1415) CONTROL(QMGR) REPLACE\n"
       "SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('app') AUTHADD(CONNECT)\n"
       "SET AUTHREC OBJTYPE(QUEUE) PROFILE('**') PRINCIPAL('app') AUTHADD(PUT,GET)\nEND");
    Process& monitor = start_monitor();
    EXPECT_EQ(ok(from_prefix + place + "/till 17"), "posted 17\n2085\n");
    monitor.end(SIGTERM);
  }
}

TEST_F(Installed, TheCAndCobolExamples_BuildWithPkgConfig) {
  EXPECT_EQ(ok(from_prefix + "cp prefix/share/doc/tpmon/services/examples/* .; rm deposit.so libaudit.so\n" +
               block_with("docs/services.md", "cobc -m") + block_with("docs/services.md", "gcc -shared") +
               "nm -Dj --defined-only deposit.so libaudit.so | grep -x -e DEPOSIT -e audit_entry"),
            "DEPOSIT\naudit_entry\n");
}

TEST_F(Installed, TheStartOfEachLanguage_DoesWhatInitSays) {
  for (const std::string language : {"sql", "c++", "cobol", "python", "node"}) {
    const Janitor of_start(directory / language);
    EXPECT_THAT(
        ok(from_prefix +
           fmt::format("tpmon init --language {0} {0} | tail -n +2 >steps; cd {0}; source ../steps", language)),
        HasSubstr("Hello, world!\n"))
        << language;
  }
}

TEST_F(Installed, TheLibraries_InstallWithPipAndNpm) {
  ok("rm node_modules; cp -r '" SOURCE_DIR "/services/python' '" SOURCE_DIR
     "/services/node' .\n"
     "/usr/bin/python3 -m pip install --quiet --no-index --no-deps --no-build-isolation --target site ./python\n"
     "npm install --silent --offline --legacy-peer-deps --install-links --prefix . ./node");
  EXPECT_EQ(ok("PYTHONPATH=site /usr/bin/python3 -c 'import tpmon; print(tpmon.Hold())'; node -p "
               "'require(\"tpmon\").serve.name'\n"
               "ls site/tpmon/py.typed node_modules/tpmon/index.d.ts"),
            "the service asked to hold it\nserve\nnode_modules/tpmon/index.d.ts\nsite/tpmon/py.typed\n");
}

TEST_F(Installed, TheLibpqxxExamples_BuildWithPkgConfig) {
  EXPECT_EQ(ok(from_prefix + "cp prefix/share/doc/tpmon/services/examples/* .\n" +
               block_with("docs/libpqxx.md", "-o payroll") + block_with("docs/libpqxx.md", "-o libledger.so") +
               "ldd -r libledger.so 2>&1 | grep 'undefined.*pqxx' || ls payroll"),
            "payroll\n");
}

TEST_F(Installed, EachCommand_HasASoundManualPageWithEachOfItsFlags) {
  EXPECT_EQ(ok(from_prefix + R"(
    cd prefix/share/man/man1
    tpmon --help | sed -nE 's/^  ([a-z]+( [a-z]+)?)  .*/\1/p' | while read -r command; do
      [[ $command == eedbq* ]] && page=$command || page=tpmon-${command/ /-}
      text=$(zcat "$page.1.gz" | groff -man -ww -Tascii -P-cbu -rLL=300n 2>"$prefix/warnings")
      cat "$prefix/warnings"
      for flag in $(tpmon $command --help | grep -oE '^  -[-a-z]+'); do
        word=" $flag\b"
        [[ $text =~ $word ]] || echo "$page lacks $flag"
      done
      [[ $command != "dead replay" ]] || grep -o 'tpmon dead replay .OPTION' <<<"$text"
    done
    zcat tpmon.1.gz | groff -man -ww -z 2>&1)"),
            "tpmon dead replay [OPTION\n");
}

TEST_F(Installed, Completion_OffersCommandsFlagsChoicesAndQueues) {
  write("other.yaml", "groups: {G: {access: user, queues: [PAY1, PAY2, REPLY]}}");
  const auto completed = [&](const std::string& words) {
    return ok(from_prefix + fmt::format("set +e; COMP_WORDS=({}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n"
                                        "source prefix/share/bash-completion/completions/$COMP_WORDS\n"
                                        "_tpmon; printf '%s\\n' \"${{COMPREPLY[@]}}\" | sort -u | xargs",
                                        words));
  };
  EXPECT_EQ(completed("tpmon st"), "start stats status stop\n");
  EXPECT_EQ(completed("tpmon --json dead ''"), "list purge replay show\n");
  EXPECT_EQ(completed("tpmon put file --key"), "--key --key-bytes --key-field\n");
  EXPECT_EQ(completed("tpmon check --print ''"), "def yaml\n");
  EXPECT_EQ(completed("eedbqskip -s ''"), "all num one\n");
  EXPECT_EQ(completed("eedbqls --config other.yaml -q P"), "PAY1 PAY2\n");
  EXPECT_EQ(completed("tpmon put --key ''"), "\n");
  ok("shellcheck prefix/share/bash-completion/completions/tpmon");
}

TEST_F(Installed, TheUnitsCommand_TellsSystemdOnceItIsServing) {
  const Descriptor systemd(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0), "make a socket");
  sockaddr_un address{AF_UNIX};
  (directory / "notify").string().copy(address.sun_path, sizeof address.sun_path - 1);
  ASSERT_EQ(bind(systemd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  ok("tpmon init; grep -x Type=notify prefix/lib/systemd/system/tpmon.service");

  const auto monitor =
      spawn("NOTIFY_SOCKET=$PWD/notify exec prefix/bin/$(sed -n s/^ExecStart=//p prefix/lib/systemd/system/*)");
  std::array<char, 200> said{};
  ASSERT_TRUE(eventually([&] { return recv(systemd.get(), said.data(), said.size() - 1, 0) > 0; }));
  EXPECT_STREQ(said.data(), "READY=1\nSTATUS=Monitor HELLO is running as instance 1");
  EXPECT_THAT(ok("tpmon status"), HasSubstr("running"));
  EXPECT_EQ(monitor->end(SIGTERM).status, 0);
}

using Package = System;

TEST_F(Package, NamesItsDependenciesAndServesAnOrdinaryUser) {
  ok("cpack --config '" BUILD_DIR "/CPackConfig.cmake' -B made && dpkg-deb --extract made/*.deb root");
  EXPECT_THAT(ok("dpkg-deb --field made/*.deb Depends"),
              testing::AllOf(HasSubstr("libpq5"), HasSubstr("libnorm1"), HasSubstr("postgresql")));
  EXPECT_EQ(ok("dpkg-deb --field made/*.deb Version | sed 's/^/tpmon /'"), ok("root/usr/bin/tpmon --version"));
  EXPECT_EQ(ok("dpkg-deb --contents made/*.deb | grep -vE '^(drwxr-xr-x|-rw.r-.r-.|l.*) root/root' || true"), "");
  EXPECT_EQ(ok("readelf --dynamic root/usr/bin/tpmon root/usr/lib/*.so | grep -E 'RPATH|RUNPATH' || true"), "");

  const Janitor of_user(directory / "home/hello");
  write("first", "set -e; unset TPMON_DATABASE; PATH=$PWD/root/usr/bin:/usr/bin HOME=$PWD/home\n" + first_system());
  const std::string as_user =
      geteuid() == 0 ? "chown nobody home; setpriv --reuid nobody --regid nogroup --clear-groups" : "";
  EXPECT_THAT(ok("chmod 755 .; mkdir home; " + as_user + " bash first"), HasSubstr("Hello, world!\n"));
}

}  // namespace
}  // namespace tpmon::test

"""TLS, with certificates that openssl makes for each test."""

import subprocess

from proton import SSLDomain

from support import Manager, free_port


class Secured(Manager):
    def setUp(self):
        super().setUp()
        self.ok("mkdir keys")
        self.issue("keys/ca", "/CN=Test CA", issuer=None, key="P-384")
        self.issue("keys/tls", "/CN=localhost")
        self.issue("alice", "/O=Bank/CN=alice")
        self.mqsc(
            """ALTER QMGR SSLKEYR('keys')
                     DEFINE CHANNEL(TLS) CHLTYPE(SVRCONN) SSLCIPH(ANY_TLS12_OR_HIGHER)
                     SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('alice', 'MAPUSR', 'a', 'b') AUTHADD(CONNECT)"""
        )

    def domain(self, name=None):
        domain = SSLDomain(SSLDomain.MODE_CLIENT)
        domain.set_trusted_ca_db(str(self.directory / "keys/ca.crt"))
        domain.set_peer_authentication(SSLDomain.VERIFY_PEER)
        if name:
            domain.set_credentials(str(self.directory / f"{name}.crt"), str(self.directory / f"{name}.key"), None)
        return domain

    def user_with(self, name, channel="TLS", **options):
        return self.user_of(channel, ssl_domain=self.domain(name), **options)

    def handshake(self, flags="", name="alice", channel="TLS", port=None):
        """What s_client reports, or None unless the gateway then answered in AMQP."""
        done = subprocess.run(
            f"openssl s_client -brief -ign_eof -connect 127.0.0.1:{port or self.port} -servername {channel} "
            f"-cert {name}.crt -key {name}.key {flags}",
            shell=True,
            cwd=self.directory,
            capture_output=True,
            input=b"AMQP\0\1\0\0" + b"\xff" * 8,
        )
        return done.stderr.decode() if done.stdout.startswith(b"AMQP") else None

    def set_cipher(self, spec):
        self.mqsc(f"ALTER CHANNEL(TLS) CHLTYPE(SVRCONN) SSLCIPH({spec})")


class Certificates(Secured):
    def test_messages_pass_and_the_status_shows_the_handshake(self):
        self.ok("tpmon setmqaut -t q -n Q -p alice +put +get")
        client = self.connect("TLS", ssl_domain=self.domain("alice"))
        client.send("Q", "x" * 500_000)
        self.assertEqual(client.take_all("Q")[0].user_id, b"alice")
        status = self.display("DISPLAY CHSTATUS(TLS) ALL")[0]
        self.assertEqual(
            (status["SECPROT"], status["SSLCIPH"], status["SSLCERTI"]),
            ("TLSV13", "TLS_AES_256_GCM_SHA384", "CN=Test CA"),
        )
        self.assertRegex(status["SSLPEER"], "^SERIALNUMBER=[0-9A-F:]+,O=Bank,CN=alice$")

    def test_tls_and_the_channel_must_agree(self):
        self.assertEqual((self.user_of("TLS"), self.user_with("alice", "APP")), (2393, 2393))

    def test_sslcauth_and_which_certificates_are_trusted(self):
        self.issue("stranger", "/CN=alice", issuer=None)
        self.ok(
            "openssl req -new -key alice.key -subj /CN=alice | openssl x509 -req -days -1 -CA keys/ca.crt -CAkey keys/ca.key -out expired.crt; cp alice.key expired.key"
        )
        self.assertEqual(
            [self.user_with(each) for each in ("alice", None, "stranger", "expired")], ["alice"] + ["cut off"] * 3
        )
        self.logs("self-signed certificate[^$]*certificate has expired")
        self.add_user("a")
        self.mqsc("DEFINE CHANNEL(LOOSE) CHLTYPE(SVRCONN) SSLCIPH(ANY_TLS13) SSLCAUTH(OPTIONAL)")
        self.assertEqual(
            [
                self.user_with(None, "LOOSE", user="a"),
                self.user_with(None, "LOOSE"),
                self.user_with("stranger", "LOOSE"),
            ],
            ["a", 2035, "cut off"],
        )
        # A handshake made for the loose channel does not open the strict one.
        self.assertEqual(self.user_with(None, "TLS", user="a", sni="LOOSE"), 2393)

    def test_names_are_blocked_and_mapped_by_pattern(self):
        self.issue("blocked", "/CN=Test Team/OU=a/OU=b/OU=Security/DC=x/DC=DEU10/DC=Hursley")
        self.issue("mapped", "/CN=test team/OU=a/OU=WebSphere MQ/OU=b/OU=Security/DC=x/DC=DE2x/DC=Hursley")
        self.issue("disordered", "/CN=Test Team/OU=Security/OU=a/OU=b/DC=x/DC=DEU10/DC=Hursley")
        self.mqsc(
            """set chlauth(TLS) type(SSLPEERMAP) SSLPEER('CN=Test Team, +
                       OU=*,OU=*,OU=Security,DC=*,DC=*U10,DC=Hursley') USERSRC(NOACCESS)
                     set chlauth(TLS) type(SSLPEERMAP) SSLPEER('CN=Test Team, +
                       OU=*,OU=WebSphere*,OU=*,OU=Security,DC=*,DC=DE2*,DC=Hursley') USERSRC(MAP) MCAUSER('MAPUSR')
                     SET CHLAUTH(TLS) TYPE(USERMAP) CLNTUSER('Test Team') MCAUSER('a')
                     SET CHLAUTH(TLS) TYPE(SSLPEERMAP) SSLPEER('O=Bank') SSLCERTI('CN=Other CA') USERSRC(NOACCESS)
                     SET CHLAUTH(TLS) TYPE(SSLPEERMAP) SSLPEER('O=B*') SSLCERTI('CN=Test CA') MCAUSER('b')"""
        )
        self.assertEqual(
            [self.user_with(each) for each in ("blocked", "mapped", "disordered", "alice")], [2035, "MAPUSR", "a", "b"]
        )
        self.logs(r"SSLPEER\('SERIALNUMBER=.*,CN=Test Team,OU=a,OU=b,OU=Security.*AMQ9777")
        self.mqsc("ALTER CHANNEL(TLS) CHLTYPE(SVRCONN) SSLPEER('O=Bank')")
        self.assertEqual([self.user_with(each) for each in ("mapped", "alice")], [2398, "b"])
        self.assertEqual(self.user_with("mapped", user="a", password="never looked at"), 2398)

    def test_refresh_security_reloads_and_keeps_the_old_files_if_the_new_are_bad(self):
        client = self.connect("TLS", ssl_domain=self.domain("alice"))
        self.issue("keys/tls", "/CN=renewed")
        self.mqsc("DEFINE QLOCAL(ANY.CHANGE)")
        self.assertIn("CN = localhost", self.handshake())
        self.mqsc("REFRESH SECURITY TYPE(SSL)")
        self.assertIn("CN = renewed", self.handshake())
        self.ok("cp alice.key keys/tls.key")
        self.assertRegex(self.shell("tpmon runmqsc", "REFRESH SECURITY").stdout, "AMQ9660E.*keys/tls.key")
        self.assertIn("CN = renewed", self.handshake())
        with self.refuses(2035):
            client.send("Q", "the connection is still there to refuse this")

    def test_a_revoked_certificate_is_refused(self):
        self.issue("a", "/CN=a")
        self.revoke("alice", "keys/ca.crl")
        self.mqsc("REFRESH SECURITY TYPE(SSL)")
        self.assertEqual([self.user_with(each) for each in ("alice", "a")], ["cut off", "a"])

    def test_so_is_one_whose_issuer_is_revoked(self):
        self.ok(
            """openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=mid -CA keys/ca.crt -CAkey keys/ca.key \\
                     -keyout mid.key -out mid.crt"""
        )
        self.issue("a", "/CN=a", issuer="mid")
        lists = """touch index; printf '[ca]\\ndefault_ca=own\\n[own]\\ndatabase=index\\ndefault_md=sha256\\n' >ca.cnf
                   ca() { openssl ca -config ca.cnf -cert $1.crt -keyfile $1.key "${@:2}"; }
                   %s; { ca keys/ca -gencrl -crldays 1; ca mid -gencrl -crldays 1; } >keys/ca.crl
                   echo REFRESH SECURITY | tpmon runmqsc"""
        self.ok(lists % "cat mid.crt >>a.crt")
        self.assertEqual(self.user_with("a"), "a")
        self.ok(lists % "ca keys/ca -revoke mid.crt")
        self.assertEqual(self.user_with("a"), "cut off")


class Trust(Secured):
    UNSOUND_LISTS = {
        "ln -s nowhere ca.crl": "No such file",
        "ln -s ca.crl ca.crl": "Too many levels",
        "touch ca.crl": "no revocation list",
        "mkdir ca.crl": "no revocation list",
        "cp ca.crt ca.crl": "no revocation list",
        "openssl crl -in ../list -outform DER -out ca.crl": "no revocation list",
        "{ cat ../list; head -n 3 ../list; } >ca.crl": "bad end line",
    }

    def setUp(self):
        super().setUp()
        self.issue("a", "/CN=a")
        self.revoke("alice", "list")
        self.ok("tpmon setmqaut -t q -n Q -p a +put; mkdir own; cp keys/ca.crt own; cp a.crt own/tls.crt; cp a.key own/tls.key")
        self.put = f"MQSSLKEYR=own tpmon put -q Q --url amqps://localhost:{self.port}/TLS"

    def test_a_list_appended_to_the_issuers_counts(self):
        self.ok("cat list >>keys/ca.crt")
        self.mqsc("REFRESH SECURITY")
        self.assertEqual([self.user_with(each) for each in ("alice", "a")], ["cut off", "a"])

    def test_a_certificate_among_the_lists_is_not_trusted(self):
        self.issue("other", "/CN=Other CA", issuer=None)
        self.issue("b", "/CN=b", issuer="other")
        self.ok("cat list other.crt >keys/ca.crl")
        self.ok("openssl ca -config ca.cnf -cert other.crt -keyfile other.key -gencrl -crldays 1 >>keys/ca.crl")
        self.mqsc("REFRESH SECURITY")
        self.assertEqual([self.user_with(each) for each in ("b", "a")], ["cut off", "a"])

    def test_an_unsound_list_is_an_error_and_lets_nobody_back_in(self):
        self.ok("cp list keys/ca.crl")
        self.mqsc("REFRESH SECURITY")
        for make, cause in self.UNSOUND_LISTS.items():
            with self.subTest(make):
                self.ok(f"cd keys; rm -r ca.crl; {make}")
                self.assertRegex(self.shell("tpmon runmqsc", "REFRESH SECURITY").stdout, f"AMQ9660E.*ca.crl: .*{cause}")
                self.assertEqual([self.user_with(each) for each in ("alice", "a")], ["cut off", "a"])

    def test_a_monitor_that_starts_with_a_dangling_list_admits_no_tls_client(self):
        self.halt(self)
        self.ok("ln -s nowhere keys/ca.crl")
        self.monitor = self.start_monitor()
        self.assertIsNone(self.handshake())
        self.logs("cannot use .*ca.crl: No such file")

    def test_the_client_refuses_a_revoked_listener(self):
        self.ok("cp list own/ca.crl")
        self.ok(self.put, "1")
        self.revoke("keys/tls", "own/ca.crl")
        self.fails(self.put, "certificate revoked", "x")
        self.ok("cat own/ca.crl >>own/ca.crt; rm own/ca.crl")
        self.fails(self.put, "certificate revoked", "x")
        self.assertEqual(self.bodies_on(), ["1"])

    def test_the_client_does_without_no_file_that_it_cannot_read(self):
        self.ok("mv own sound")
        for make, cause in {
            **self.UNSOUND_LISTS,
            "ln -sf nowhere ca.crt": "ca.crt: No such file",
            "rm ca.crt": "there is no own/ca.crt",
            "ln -sf nowhere tls.crt": "tls.crt cannot be used",
        }.items():
            with self.subTest(make):
                self.ok(f"rm -rf own; cp -r sound own; cd own; {make}")
                self.fails(self.put, cause, "x")
        self.ok("ln -s nowhere mqclient.ini")
        self.fails(self.put, "cannot read mqclient.ini", "x")

    def test_the_other_optional_files_may_not_dangle_either(self):
        for name in "qm.ini", "mqat.ini":
            self.ok(f"ln -s nowhere {name}")
            self.assertRegex(self.shell("tpmon check 2>&1").stdout, f"cannot read .*{name}")
            self.ok(f"rm {name}")


class Ciphers(Secured):
    def test_each_cipherspec_gives_its_suite_and_no_other(self):
        self.issue("keys/rsa", "/CN=localhost", key="RSA")
        for spec, suite in (
            ("TLS_AES_128_GCM_SHA256", "TLS_AES_128_GCM_SHA256"),
            ("TLS_CHACHA20_POLY1305_SHA256", "TLS_CHACHA20_POLY1305_SHA256"),
            ("ECDHE_ECDSA_AES_128_GCM_SHA256", "ECDHE-ECDSA-AES128-GCM-SHA256"),
            ("ECDHE_ECDSA_AES_256_CBC_SHA384", "ECDHE-ECDSA-AES256-SHA384"),
            ("ECDHE_RSA_AES_256_GCM_SHA384", "ECDHE-RSA-AES256-GCM-SHA384"),
            ("TLS_RSA_WITH_AES_256_CBC_SHA256", "AES256-SHA256"),
        ):
            self.set_cipher(f"{spec}) CERTLABL('{'rsa' if 'RSA' in spec else ' '}'")
            self.assertIn(f"Ciphersuite: {suite}\n", self.handshake())
            self.assertEqual(self.user_with("alice"), "alice")
            self.assertIsNone(
                self.handshake(
                    "-ciphersuites TLS_AES_256_GCM_SHA384 -cipher ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-RSA-AES128-GCM-SHA256"
                )
            )

    def test_the_protocol_versions(self):
        for spec, allowed in (
            ("ANY_TLS12_OR_HIGHER", [False, True, True]),
            ("ANY_TLS12", [False, True, False]),
            ("ANY_TLS13", [False, False, True]),
        ):
            self.set_cipher(spec)
            self.assertEqual(
                [
                    self.handshake(each) is not None
                    for each in ("-tls1_1 -cipher DEFAULT@SECLEVEL=0", "-tls1_2", "-tls1_3")
                ],
                allowed,
            )

    def test_a_suite_chosen_for_another_channel_is_refused(self):
        self.mqsc("DEFINE CHANNEL(OLDER) CHLTYPE(SVRCONN) SSLCIPH(ANY_TLS12)")
        self.assertEqual(
            [self.user_with("alice", "OLDER", sni=each) for each in ("OLDER", "localhost")], ["alice", 2393]
        )

    def test_an_amqp_channel_offers_only_its_own(self):
        port = free_port()
        self.mqsc(
            f"DEFINE CHANNEL(OWN) CHLTYPE(AMQP) PORT({port}) SSLCIPH(ECDHE_ECDSA_AES_256_GCM_SHA384)\nSTART CHANNEL(OWN)"
        )
        self.assertIn("ECDHE-ECDSA-AES256-GCM-SHA384", self.handshake(port=port))
        self.assertEqual(self.user_with("alice", None, port=port), "alice")

    def test_suite_b_is_enforced_on_ciphers_curves_and_signatures(self):
        self.issue("strong", "/CN=alice", key="P-384")
        self.issue("rsa", "/CN=alice", key="RSA")
        self.issue("weakly_signed", "/CN=alice", key="P-384", digest="sha256")
        aes128 = "-cipher ECDHE-ECDSA-AES128-GCM-SHA256"
        tries = [
            ("", "strong"),
            (aes128, "strong"),
            ("", "alice"),
            ("-groups X25519:P-256", "alice"),
            ("-sigalgs ECDSA+SHA256", "alice"),
            ("-tls1_3", "strong"),
            ("-cipher ECDHE-ECDSA-AES256-SHA384", "strong"),
            ("-tls1_2 -sigalgs ECDSA+SHA512", "strong"),
            ("", "rsa"),
            ("", "weakly_signed"),
        ]
        works = lambda: [self.handshake(flags, name) is not None for flags, name in tries]
        self.assertEqual(works(), [True] * 10)
        self.mqsc("ALTER QMGR SUITEB(128_BIT,192_BIT)")
        self.assertEqual(works(), [True] * 5 + [False] * 5)
        self.assertRegex(self.handshake("-groups X25519:P-256"), "Server Temp Key: ECDH, prime256v1")

        self.mqsc("ALTER QMGR SUITEB(192_BIT)")
        self.assertEqual(works(), [False] * 10)
        self.logs("tls.crt does not meet SUITEB")
        self.issue("keys/tls", "/CN=localhost", key="P-384")
        self.mqsc("REFRESH SECURITY TYPE(SSL)")
        self.assertEqual(works(), [True] + [False] * 9)
        self.assertRegex(self.handshake("", "strong"), "AES256-GCM-SHA384[^$]*SHA384[^$]*secp384r1")
        self.set_cipher("ECDHE_ECDSA_AES_128_GCM_SHA256")
        self.assertIsNone(self.handshake("", "strong"))
        self.logs("2591 MQRC_CIPHER_SPEC_NOT_SUITE_B")

    def test_sslfips_refuses_to_listen_without_the_provider(self):
        if self.shell("openssl list -providers -provider fips").returncode == 0:
            self.skipTest("this OpenSSL has a FIPS provider")
        self.mqsc("ALTER QMGR SSLFIPS(YES)")
        self.assertEqual(self.user_of(), "cut off")
        self.assertRegex(
            self.shell("tpmon runmqsc", "START LISTENER(L)").stdout, "AMQ9218E.*FIPS provider is not installed"
        )
        self.mqsc("ALTER QMGR SSLFIPS(NO)")
        self.assertEqual(self.user_with("alice"), "alice")

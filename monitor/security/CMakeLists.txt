tpmon_layer(tpmon_security monitor/security
  SOURCES address.cpp admission.cpp cipher_spec.cpp generic_name.cpp keys.cpp password.cpp peer_name.cpp rights.cpp
          rule.cpp throttle.cpp tls.cpp
  USES tpmon_definitions OpenSSL::SSL)

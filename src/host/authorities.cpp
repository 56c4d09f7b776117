// libcurl trusts one file whose path is built in, and the AWS SDK has clients that cannot be told of another. No path
// suits every system, so scripts/packaging/elf.py puts a marker there, and libcurl then trusts what OpenSSL does: the
// system's authorities, or SSL_CERT_FILE and SSL_CERT_DIR.

#include <string_view>

#include <openssl/x509_vfy.h>

// libcurl calls this in place of OpenSSL's.
extern "C" [[gnu::visibility("default")]] int X509_STORE_load_file(X509_STORE* store, const char* file) {
  if (file && std::string_view(file) == "(the system's)") return X509_STORE_set_default_paths(store);
  return X509_STORE_load_file_ex(store, file, nullptr, nullptr);
}

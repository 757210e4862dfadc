#include "ocs/rpc/credentials.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/errors.h"
#include "base/text.h"
#include "ocs/rpc/endpoints.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCertificate = "certificate.pem";
constexpr const char* kKey = "key.pem";
constexpr const char* kToken = "token";
constexpr size_t kTokenBytes = 32;

void require(bool has_worked) {
  if (!has_worked) throw JobFailure("OpenSSL could not make credentials; see its configuration");
}

template <class Object>
auto owned(Object* object, auto release) {
  require(object != nullptr);
  return std::unique_ptr<Object, decltype(release)>(object, release);
}

std::string as_pem(auto write) {
  const auto buffer = owned(BIO_new(BIO_s_mem()), BIO_free);
  require(write(buffer.get()) == 1);
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(buffer.get(), &text);
  return {text, size};
}

Credentials generate() {
  const auto key = owned(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const auto certificate = owned(X509_new(), X509_free);
  X509* const draft = certificate.get();
  const auto name = owned(X509_NAME_new(), X509_NAME_free);
  const auto other_name =
      owned(X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name,
                                fmt::format("DNS:{}", Credentials::kServerName).c_str()),
            X509_EXTENSION_free);
  const auto* common_name = reinterpret_cast<const unsigned char*>(Credentials::kServerName);
  // It holds at any time, so neither age nor a wrong clock locks its owner out.
  require(X509_NAME_add_entry_by_txt(name.get(), "CN", MBSTRING_ASC, common_name, -1, -1, 0) == 1 &&
          X509_set_version(draft, X509_VERSION_3) == 1 &&
          ASN1_INTEGER_set(X509_get_serialNumber(draft), 1) == 1 &&
          ASN1_TIME_set_string_X509(X509_getm_notBefore(draft), "19700101000000Z") == 1 &&
          ASN1_TIME_set_string_X509(X509_getm_notAfter(draft), "99991231235959Z") == 1 &&
          X509_set_subject_name(draft, name.get()) == 1 &&
          X509_set_issuer_name(draft, name.get()) == 1 && X509_set_pubkey(draft, key.get()) == 1 &&
          X509_add_ext(draft, other_name.get(), -1) == 1 &&
          X509_sign(draft, key.get(), EVP_sha256()) > 0);
  std::array<unsigned char, kTokenBytes> secret{};
  require(RAND_bytes(secret.data(), secret.size()) == 1);
  return {as_pem([&](BIO* out) { return PEM_write_bio_X509(out, draft); }),
          fmt::format("{:02x}\n", fmt::join(secret, "")), as_pem([&](BIO* out) {
            return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

// A rename replaces only an empty folder, so of several hosts that share a home, one wins whole.
void install(const Credentials& made, const fs::path& folder) try {
  const fs::path draft = new_scratch_folder();
  fs::create_directory(draft);
  fs::permissions(draft, fs::perms::owner_all);
  for (const auto& [name, text] :
       {std::pair{kCertificate, made.certificate}, {kKey, made.key}, {kToken, made.token}}) {
    write_durably(draft / name, {text});
    fs::permissions(draft / name, fs::perms::owner_read | fs::perms::owner_write);
  }
  std::error_code lost;
  fs::rename(draft, folder, lost);
  fs::remove_all(draft);
} catch (const std::system_error& error) {
  throw BadInput("credentials cannot be kept in {}; set PODEMU_HOME to a folder of your own",
                 error.what());
}

std::string read(const char* name, std::string_view remedy) {
  const fs::path file = Credentials::folder() / name;
  if (std::error_code unreadable; !fs::exists(file, unreadable))
    throw BadInput("{} is missing; {}", file.string(), remedy);
  return read_file(file, kKiB * 64);
}

Credentials read_shared_part(std::string_view remedy) {
  Credentials found{read(kCertificate, remedy), std::string(trim(read(kToken, remedy)))};
  // An emptied file must not become a token that anyone can guess.
  if (found.token.size() < kTokenBytes || !std::ranges::all_of(found.token, [](char letter) {
        return letter > ' ' && letter <= '~';
      })) {
    throw BadInput("{} holds no token of at least {} characters; {}",
                   (Credentials::folder() / kToken).string(), kTokenBytes, remedy);
  }
  return found;
}

}  // namespace

fs::path Credentials::folder() { return private_folder("credentials"); }

Credentials Credentials::for_server() {
  constexpr std::string_view kRemedy = "remove its folder, and new credentials will be made";
  if (fs::is_empty(folder())) install(generate(), folder());
  Credentials found = read_shared_part(kRemedy);
  found.key = read(kKey, kRemedy);
  return found;
}

Credentials Credentials::for_client() {
  return read_shared_part(
      "copy `credentials` from PODEMU_HOME (~/.podemu) on the controller's host");
}

}  // namespace podemu

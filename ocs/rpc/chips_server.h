#pragma once

#include <filesystem>
#include <memory>
#include <vector>

namespace podemu {

namespace v1 {
class CallRequest;
class Layouts;
class LoadRequest;
class Piece;
class Reports;
}  // namespace v1

// The lead is going. The driver asks again, and so finds the next one or learns how the job ended.
struct LeadIsGoing {};

// What chips.proto describes. Any thread calls these, and they may throw that or BadInput.
class ChipsHandler {
 public:
  virtual ~ChipsHandler() = default;

  virtual v1::Layouts load(const v1::LoadRequest& request) = 0;
  virtual void upload(const v1::Piece& piece) = 0;
  // Says whether there is room for another.
  virtual bool call(const v1::CallRequest& request) = 0;
  virtual void await_room() = 0;
  virtual void wait() = 0;
  virtual std::vector<std::byte> fetch(int64_t array) = 0;
  virtual v1::Reports report() = 0;
};

// Serves it with reflection, until it is destroyed. The socket's folder must keep other users out.
class ChipsServer {
 public:
  ChipsServer(ChipsHandler& handler, const std::filesystem::path& socket);
  ~ChipsServer();

 private:
  struct Running;
  std::unique_ptr<Running> running_;
};

}  // namespace podemu

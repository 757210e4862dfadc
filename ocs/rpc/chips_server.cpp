#include "ocs/rpc/chips_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "chips.grpc.pb.h"
#include "ocs/rpc/answer.h"
#include "ocs/rpc/connection.h"

namespace podemu {
namespace {

using Context = grpc::ServerContext*;

grpc::Status unless_going(const std::function<void()>& work) try {
  return answer(work);
} catch (const LeadIsGoing&) {
  return {grpc::StatusCode::UNAVAILABLE, "the lead is going"};
}

class ChipsService final : public v1::Chips::Service {
 public:
  explicit ChipsService(ChipsHandler& handler) : handler_(handler) {}

  grpc::Status Load(Context, const v1::LoadRequest* request, v1::Layouts* reply) override {
    return unless_going([&] { *reply = handler_.load(*request); });
  }
  grpc::Status Upload(Context, const v1::Piece* piece, v1::Done*) override {
    return unless_going([&] { handler_.upload(*piece); });
  }
  grpc::Status Call(Context, const v1::CallRequest* request, v1::Receipt* reply) override {
    return unless_going([&] { reply->set_has_room(handler_.call(*request)); });
  }
  grpc::Status AwaitRoom(Context, const v1::Done*, v1::Done*) override {
    return unless_going([&] { handler_.await_room(); });
  }
  grpc::Status Wait(Context, const v1::Done*, v1::Done*) override {
    return unless_going([&] { handler_.wait(); });
  }
  grpc::Status Report(Context, const v1::Done*, v1::Reports* reply) override {
    return unless_going([&] { *reply = handler_.report(); });
  }

  grpc::Status Fetch(Context, const v1::FetchRequest* request,
                     grpc::ServerWriter<v1::Piece>* stream) override {
    constexpr size_t kPiece = 1 << 20;  // gRPC takes 4 MiB at most, unless it is told otherwise.
    return unless_going([&] {
      const std::vector<std::byte> bytes = handler_.fetch(request->array());
      v1::Piece piece;
      for (size_t offset = 0; offset < bytes.size(); offset += kPiece) {
        piece.set_offset(static_cast<int64_t>(offset));
        piece.set_data(bytes.data() + offset, std::min(kPiece, bytes.size() - offset));
        if (!stream->Write(piece)) return;
      }
    });
  }

 private:
  ChipsHandler& handler_;
};

}  // namespace

struct ChipsServer::Running {
  Running(ChipsHandler& handler, const std::filesystem::path& socket)
      : address(socket), service(handler) {}

  ShortAddress address;
  ChipsService service;
  std::unique_ptr<grpc::Server> server;
};

ChipsServer::ChipsServer(ChipsHandler& handler, const std::filesystem::path& socket)
    : running_(std::make_unique<Running>(handler, socket)) {
  silence_grpc();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.AddListeningPort(running_->address.for_grpc(), grpc::InsecureServerCredentials());
  builder.RegisterService(&running_->service);
  running_->server = builder.BuildAndStart();
  if (!running_->server) {
    throw BadInput("the job cannot make a socket in {}; set TMPDIR to a local folder",
                   socket.parent_path().string());
  }
}

ChipsServer::~ChipsServer() {
  constexpr std::chrono::milliseconds kTimeToAnswer{200};
  running_->server->Shutdown(std::chrono::system_clock::now() + kTimeToAnswer);
}

}  // namespace podemu

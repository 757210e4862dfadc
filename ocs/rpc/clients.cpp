#include "ocs/rpc/clients.h"

#include <algorithm>

#include "base/log.h"
#include "ocs/rpc/connection.h"
#include "ocs/rpc/wire.h"

namespace podemu {
namespace {

using Stub = v1::Controller::Stub;

// Protobuf would send nothing but UTF-8, and the controller takes only ASCII here.
std::string plain(const std::string& text) {
  if (std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; }))
    return text;
  throw BadInput("names of jobs and parts are written in ASCII");
}

template <class Request>
Request about(const std::string& job) {
  Request request;
  request.set_job(plain(job));
  return request;
}

v1::FaultRequest about_fault(const std::string& job, const std::string& fault) {
  parse_trigger(fault);  // Refuses here what could not be sent.
  auto request = about<v1::FaultRequest>(job);
  request.set_fault(fault);
  return request;
}

v1::PartRequest about_part(const std::string& part) {
  v1::PartRequest request;
  request.set_part(plain(part));
  return request;
}

auto call(const std::shared_ptr<Connection>& connection, auto method, const auto& request) {
  return connection->call(*connection->operators, method, request);
}

}  // namespace

ControllerClient::ControllerClient(const std::string& address)
    : connection_(std::make_shared<Connection>(address)) {}

std::vector<ControllerClient> ControllerClient::find_all() {
  std::vector<ControllerClient> clients;
  size_t standing = 0;
  const auto ask = [&](const std::string& address, std::chrono::seconds patience) {
    const ControllerClient client(address);
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + patience);
    v1::PodRequest request;
    request.set_is_brief(true);
    v1::PodStatus pod;
    const grpc::Status status = client.connection_->operators->DescribePod(&context, request, &pod);
    if (status.ok())
      clients.insert(pod.is_standing() ? clients.begin() + standing++ : clients.end(), client);
    return status;
  };
  for (const std::filesystem::path& socket : all_sockets()) {
    if (ask(socket, Connection::kAnswerTime).error_code() == grpc::StatusCode::DEADLINE_EXCEEDED) {
      log("the controller at {} did not answer in {} s; is it suspended?", socket.string(),
          Connection::kAnswerTime.count());
    }
  }
  for (const auto& [note, address] : notes_of_other_hosts()) {
    constexpr std::chrono::seconds kTimeForAnotherHost{3};
    try {
      const grpc::Status status = ask(address, kTimeForAnotherHost);
      // A batch system kills jobs, which then leave their notes behind.
      if (std::error_code gone;
          status.error_message().find("Connection refused") != std::string::npos)
        std::filesystem::remove(note, gone);
      if (status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED)
        log("the controller at {} did not answer; if it has gone, remove {}", address,
            note.string());
    } catch (const BadInput& error) {
      log("the controller at {} cannot be asked: {}", address, error.what());
    }
  }
  return clients;
}

v1::JobStatus ControllerClient::status(const std::string& job) const {
  return call(connection_, &Stub::Status, about<v1::StatusRequest>(job));
}

v1::JobList ControllerClient::list_jobs(bool with_ended) const {
  v1::ListJobsRequest request;
  request.set_with_ended(with_ended);
  return call(connection_, &Stub::ListJobs, request);
}

v1::PodStatus ControllerClient::describe_pod() const {
  return call(connection_, &Stub::DescribePod, v1::PodRequest());
}

void ControllerClient::events(int64_t after, bool follow,
                              const std::function<void(const v1::Event&)>& use) const {
  v1::EventsRequest request;
  request.set_after(after);
  request.set_follow(follow);
  grpc::ClientContext context;
  if (!follow) context.set_deadline(std::chrono::system_clock::now() + Connection::kAnswerTime);
  const auto stream = connection_->operators->Events(&context, request);
  std::vector<v1::Event> held;  // A slow reader must not run into the deadline.
  for (v1::Event event; stream->Read(&event);) follow ? use(event) : held.push_back(event);
  connection_->require_ok(stream->Finish());
  std::ranges::for_each(held, use);
}

v1::JobStatus ControllerClient::submit(const v1::JobSpec& spec) const {
  // The controller compiles the job first.
  constexpr std::chrono::minutes kTimeToCheck{5};
  return connection_->call(*connection_->operators, &Stub::Submit, spec, kTimeToCheck);
}

v1::JobStatus ControllerClient::cancel(const std::string& job) const {
  return call(connection_, &Stub::Cancel, about<v1::CancelRequest>(job));
}

v1::JobStatus ControllerClient::release(const std::string& job) const {
  return call(connection_, &Stub::Release, about<v1::StatusRequest>(job));
}

v1::JobStatus ControllerClient::rewire(const std::string& job, const std::string& slice) const {
  auto request = about<v1::RewireRequest>(job);
  RewireSpelling spelling(slice);
  const Topology topology = spelling.topology();
  if (!spelling.file.empty()) {
    spelling.file = std::filesystem::absolute(spelling.file);
    *request.mutable_wiring() = to_wire(topology);
  }
  request.set_slice(to_string(spelling));
  return call(connection_, &Stub::Rewire, request);
}

v1::FaultStatus ControllerClient::fail(const std::string& job, const std::string& fault) const {
  return call(connection_, &Stub::Fail, about_fault(job, fault));
}

v1::FaultStatus ControllerClient::heal(const std::string& job, const std::string& fault) const {
  return call(connection_, &Stub::Heal, about_fault(job, fault));
}

v1::FaultList ControllerClient::heal_all(const std::string& job) const {
  return call(connection_, &Stub::HealAll, about<v1::HealAllRequest>(job));
}

v1::PodStatus ControllerClient::drain(const std::string& part) const {
  return call(connection_, &Stub::Drain, about_part(part));
}

v1::FaultList ControllerClient::repair(const std::string& part) const {
  return call(connection_, &Stub::Repair, about_part(part));
}

v1::PodStatus ControllerClient::return_to_service(const std::string& part) const {
  return call(connection_, &Stub::Return, about_part(part));
}

v1::JobNews ControllerClient::enrol(const v1::Enrolment& enrolment) const {
  return connection_->call(*connection_->jobs, &v1::Jobs::Stub::Enrol, enrolment);
}

std::unique_ptr<JobChannel> ControllerClient::channel(int job,
                                                      std::chrono::milliseconds patience) const {
  return remote_channel(connection_, job, patience);
}

}  // namespace podemu

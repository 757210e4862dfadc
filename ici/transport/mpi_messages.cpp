#include "ici/transport/mpi_messages.h"

#include <algorithm>

namespace podemu {
namespace {

// Small enough that a long transfer shows progress often.
constexpr size_t kPieceBytes = size_t{512} << 10;
constexpr int kAnnouncement = 100;  // Added to the channel, in a tag.

void for_each_piece(std::string& bytes, auto visit) {
  for (size_t first = 0; first < bytes.size(); first += kPieceBytes) {
    visit(bytes.data() + first, static_cast<int>(std::min(kPieceBytes, bytes.size() - first)));
  }
}

}  // namespace

MpiMessages::MpiMessages() { MPI_Comm_dup(MPI_COMM_WORLD, &pieces_); }

void MpiMessages::send(Message message) {
  InFlight& transfer = sending_.emplace_back(InFlight{std::move(message)});
  auto& [process, channel, bytes] = transfer.message;
  transfer.size = bytes.size();
  if (channel != Channel::Heartbeat) last_activity_ = Clock::now();
  const int tag = static_cast<int>(channel);
  MPI_Request* first = &transfer.requests.emplace_back();
  if (transfer.size <= kPieceBytes) {
    MPI_Isend(bytes.data(), static_cast<int>(transfer.size), MPI_BYTE, process, tag, MPI_COMM_WORLD,
              first);
    return;
  }
  MPI_Isend(&transfer.size, 1, MPI_UINT64_T, process, kAnnouncement + tag, MPI_COMM_WORLD, first);
  for_each_piece(bytes, [&](char* piece, int size) {
    MPI_Isend(piece, size, MPI_BYTE, transfer.message.process, 0, pieces_,
              &transfer.requests.emplace_back());
  });
}

std::optional<int> MpiMessages::accept() {
  int found = 0;
  MPI_Message matched = MPI_MESSAGE_NULL;
  MPI_Status status;
  // A probe that finds nothing makes progress, whose result only the next one sees.
  for (int probe = 0; probe < 2 && found == 0; ++probe) {
    MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &matched, &status);
  }
  if (found == 0) return std::nullopt;

  const int sender = status.MPI_SOURCE;
  InFlight& transfer = arriving_[sender].emplace_back(
      InFlight{{sender, static_cast<Channel>(status.MPI_TAG % kAnnouncement)}});
  std::string& bytes = transfer.message.bytes;
  if (status.MPI_TAG < kAnnouncement) {
    int size = 0;
    MPI_Get_count(&status, MPI_BYTE, &size);
    bytes.resize(size);
    MPI_Imrecv(bytes.data(), size, MPI_BYTE, &matched, &transfer.requests.emplace_back());
    return sender;
  }
  MPI_Mrecv(&transfer.size, 1, MPI_UINT64_T, &matched, MPI_STATUS_IGNORE);
  bytes.resize(transfer.size);
  for_each_piece(bytes, [&](char* piece, int size) {
    MPI_Irecv(piece, size, MPI_BYTE, sender, 0, pieces_, &transfer.requests.emplace_back());
  });
  last_activity_ = Clock::now();
  return sender;
}

bool MpiMessages::is_done(InFlight& transfer) {
  for (; !transfer.requests.empty(); transfer.requests.pop_front()) {
    int done = 0;
    MPI_Test(&transfer.requests.front(), &done, MPI_STATUS_IGNORE);
    if (done == 0) return false;
    if (transfer.message.channel != Channel::Heartbeat) last_activity_ = Clock::now();
  }
  return true;
}

void MpiMessages::advance() {
  sending_.remove_if([&](InFlight& transfer) { return is_done(transfer); });
  for (auto& [sender, transfers] : arriving_) {
    for (; !transfers.empty() && is_done(transfers.front()); transfers.pop_front())
      whole_.push_back(std::move(transfers.front().message));
  }
  std::erase_if(arriving_, [](const auto& from_one) { return from_one.second.empty(); });
}

std::optional<Message> MpiMessages::take_whole() {
  if (whole_.empty()) return std::nullopt;
  Message message = std::move(whole_.front());
  whole_.pop_front();
  return message;
}

void MpiMessages::drain() {
  for (InFlight& transfer : sending_) {
    for (MPI_Request& request : transfer.requests) MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  sending_.clear();
}

}  // namespace podemu

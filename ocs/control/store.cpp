#include "ocs/control/store.h"

#include <SQLiteCpp/SQLiteCpp.h>

#include <functional>

#include "base/errors.h"
#include "ocs/rpc/wire.h"

namespace podemu {
namespace {

constexpr int kVersion = 1;

template <class Message>
void for_each_row(const SQLite::Database& database, const char* table,
                  const std::function<void(const Message&)>& use) {
  SQLite::Statement rows(database, fmt::format("SELECT message FROM {} ORDER BY id", table));
  while (rows.executeStep()) {
    Message message;
    if (!message.ParseFromString(rows.getColumn(0).getString()))
      throw SQLite::Exception(fmt::format("a row of {} is damaged", table));
    use(message);
  }
}

void put(const SQLite::Database& database, const char* table, int64_t id,
         const google::protobuf::Message& message) {
  const std::string bytes = message.SerializeAsString();
  if (!std::unique_ptr<google::protobuf::Message>(message.New())->ParseFromString(bytes))
    throw SQLite::Exception("it has text, perhaps a path, that is not UTF-8");
  SQLite::Statement row(database, fmt::format("REPLACE INTO {} VALUES (?, ?)", table));
  row.bind(1, id);
  row.bindNoCopy(2, bytes.data(), static_cast<int>(bytes.size()));
  row.exec();
}

v1::StoredJob stored(const JobRecord& job) {
  v1::StoredJob row;
  *row.mutable_facts() = job.facts;
  *row.mutable_topology() = to_wire(job.journal.topology());
  for (const Entry& entry : job.journal.entries()) *row.add_entries() = to_wire(entry);
  *row.mutable_site() = to_wire(job.slice.site);
  *row.mutable_standby() = to_wire(job.standby.site);
  return row;
}

v1::StoredFault stored(const PodFault& fault) {
  v1::StoredFault row;
  row.set_id(fault.id);
  if (fault.fault) row.set_physical(to_string(*fault.fault));
  row.set_state(static_cast<int>(fault.state));
  row.set_is_known(fault.is_known);
  row.set_job(fault.job);
  return row;
}

void load_job(const v1::StoredJob& row, Ledger& ledger) {
  JobRecord job(row.facts(), from_wire(row.topology()));
  for (const v1::Entry& entry : row.entries()) job.journal.add(from_wire(entry));
  job.slice.site = from_wire(row.site());
  job.standby.site = from_wire(row.standby());
  if (!job.has_ended()) job.slice.connects = cross_connects(job.footprint());
  if (job.standby.site.is_complete())
    job.standby.connects = cross_connects(job.standby_footprint(job.standby.site));
  for (const Holding* holding : {&job.slice, &job.standby})
    ledger.board().reconnect({}, holding->connects);
  ledger.add_job(std::move(job));
}

void load_fault(const v1::StoredFault& row, Ledger& ledger) {
  PodFault record{
      .state = static_cast<FaultState>(row.state()), .is_known = row.is_known(), .job = row.job()};
  if (!row.physical().empty()) record.fault = parse_physical_fault(row.physical());
  if (const Fault* fault = record.if_active(); fault && fault->kind == Fault::Kind::Miswire)
    ledger.board().swap_fibres(fault->part.optical, fault->ports);
  ledger.add_fault(record);
}

}  // namespace

Store::Store(const std::filesystem::path& file) try
    : database_(std::make_unique<SQLite::Database>(file.string(),
                                                   SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE)) {
  const int version = database_->execAndGet("PRAGMA user_version").getInt();
  if (version > kVersion) {
    throw BadInput(
        "{} has version {} of the controller's state, and this podemu knows {}; upgrade it",
        file.string(), version, kVersion);
  }
  database_->exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
  if (version == kVersion) return;
  SQLite::Transaction transaction(*database_);
  for (const char* table : {"pod", "jobs", "faults", "events"})
    database_->exec(fmt::format("CREATE TABLE {} (id INTEGER PRIMARY KEY, message BLOB)", table));
  database_->exec(fmt::format("PRAGMA user_version = {}", kVersion));
  transaction.commit();
} catch (const SQLite::Exception& error) {
  throw BadInput("the controller's state in {} cannot be opened: {}; move it away to start afresh",
                 file.string(), error.what());
}

Store::~Store() = default;

std::optional<Ledger> Store::load() const try {
  std::optional<v1::StoredPod> pod;
  for_each_row<v1::StoredPod>(*database_, "pod", [&](const auto& row) { pod = row; });
  if (!pod) return std::nullopt;
  Ledger ledger(pod->cubes());
  for (const std::string& part : pod->drained())
    ledger.amend_drained().push_back(parse_part(part, ledger.cubes()));
  for_each_row<v1::StoredJob>(*database_, "jobs", [&](const auto& row) { load_job(row, ledger); });
  for_each_row<v1::StoredFault>(*database_, "faults",
                                [&](const auto& row) { load_fault(row, ledger); });
  for_each_row<v1::Event>(*database_, "events", [&](const auto& row) { ledger.record(row); });
  ledger.close_changes();
  return ledger;
} catch (const SQLite::Exception& error) {
  throw BadInput("the controller's state in {} cannot be read: {}; move it away to start afresh",
                 database_->getFilename(), error.what());
}

void Store::save(const Ledger& ledger) try {
  const Ledger::Changes& changes = ledger.changes();
  SQLite::Transaction transaction(*database_);
  if (changes.pod) {
    v1::StoredPod pod;
    pod.set_cubes(ledger.cubes());
    for (const Part& part : ledger.drained()) pod.add_drained(to_string(part));
    put(*database_, "pod", 1, pod);
  }
  for (const int id : changes.jobs) put(*database_, "jobs", id, stored(ledger.job(id)));
  for (const int id : changes.faults)
    put(*database_, "faults", id, stored(ledger.faults()[id - 1]));
  const std::deque<v1::Event>& events = ledger.events();
  for (size_t i = events.size() - changes.events; i < events.size(); ++i)
    put(*database_, "events", events[i].id(), events[i]);
  if (events.size() == kEventsKept)
    database_->exec(fmt::format("DELETE FROM events WHERE id < {}", events.front().id()));
  transaction.commit();
} catch (const SQLite::Exception& error) {
  throw JobFailure("the controller cannot store this in {}, so nothing has changed: {}",
                   database_->getFilename(), error.what());
}

}  // namespace podemu

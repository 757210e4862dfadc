#include "cli/command_line.h"

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/errors.h"
#include "base/host.h"
#include "base/text.h"
#include "cli/completion.h"
#include "ici/transport/launch_rank.h"

namespace podemu {

int run_command_line(const char* name, CommandLineProgram program, int argc, char** argv) {
  CLI::App app("", name);
  // Under mpirun all processes read the same arguments, and the lead speaks for them.
  const bool is_lead = launch_rank().process == 0;
  const auto complain = [&](const std::string& message, int status) {
    // There a file may be missing that the user can see.
    const std::string place = launch_rank().is_remote ? " (on " + host_name() + ")" : "";
    fmt::print(stderr, "{}: {}{}\n", app.get_name(), message, place);
    return status;
  };
  app.set_version_flag("--version", fmt::format("{} {}", name, version()));
  try {
    return program(app, argc, argv);
  } catch (const CLI::Success& request) {
    return is_lead ? app.exit(request) : kDone;
  } catch (const CLI::ParseError& error) {
    return is_lead ? complain(fmt::format("{}; see --help", error.what()), kBadInput) : kDone;
  } catch (const BadInput& error) {
    return is_lead ? complain(error.what(), kBadInput) : kDone;
  } catch (const std::exception& error) {
    return complain(error.what(), kFailed);
  }
}

void parse_command_line(CLI::App& app, int argc, char** argv) {
  if (argc < 2 || std::string_view(argv[1]) != "__complete") return app.parse(argc, argv);
  print_result(completions(app, {argv + 2, argv + argc}));
  throw CLI::Success();
}

int64_t parse_size(std::string_view flag, std::string_view text, int64_t most) {
  const int64_t size = parse_count(text).value_or(0);
  if (size < 1 || size > most)
    throw BadInput("{} takes a whole number from 1 to {}, not '{}'", flag, most, excerpt(text));
  return size;
}

void add_size(CLI::App& command, const char* group, const std::string& flag, int64_t& value,
              const char* help, int64_t most) {
  const auto read = [&value, flag, most](const std::string& text) {
    value = parse_size(flag, text, most);
  };
  CLI::Option* option =
      command.add_option_function<std::string>(flag, read, help)->type_name("N")->group(group);
  if (value != 0) option->default_str(std::to_string(value));
}

void add_listen_flag(CLI::App& command, std::string& value) {
  command
      .add_option(
          "--listen", value,
          "For podctl on other hosts, with TLS and your token; auto does so on a cluster's node")
      ->type_name("auto|none|PORT|HOST:PORT");
}

void print_result(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw JobFailure("the result cannot be written: {}", std::strerror(errno));
  }
}

}  // namespace podemu

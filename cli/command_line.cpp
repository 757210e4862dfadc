#include "cli/command_line.h"

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/errors.h"
#include "base/host.h"
#include "ici/transport/world.h"

namespace podemu {

int run_command_line(const char* name, CommandLineProgram program, int argc, char** argv) {
  CLI::App app("", name);
  // Under mpirun all processes read the same arguments, and the lead speaks for them.
  const bool is_lead = launch_rank().process == 0;
  const auto complain = [&](const std::string& message, int status) {
    fmt::print(stderr, "{}: {}\n", app.get_name(), message);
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

void print_result(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw JobFailure("the result cannot be written: {}", std::strerror(errno));
  }
}

}  // namespace podemu

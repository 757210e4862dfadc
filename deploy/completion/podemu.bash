# shellcheck shell=bash
# The programs list their own words. Where they list none, the shell completes file names.
_podemu() {
  local program=${1/#\~\//$HOME/}
  mapfile -t COMPREPLY < <("$program" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _podemu podemu podctl

function __podemu_choices
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l current (commandline --current-token --cut-at-cursor)
    $words[1] __complete $words[2..] "$current" 2>/dev/null | string match --regex '.+'
end
complete --command podemu --command podctl --condition '__podemu_choices >/dev/null' --no-files \
    --arguments '(__podemu_choices)'

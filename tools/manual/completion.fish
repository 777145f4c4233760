# Completion for fish. It asks the program, so it cannot fall behind. Without an answer, fish completes file names.
function __ptdecode_choices
    set -l words (commandline --tokenize --current-process --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    $words[1] __complete $words[2..] "$typed" 2>/dev/null
end

complete --command ptdecode --condition '__ptdecode_choices | string length --quiet' --no-files \
    --arguments '(__ptdecode_choices)'

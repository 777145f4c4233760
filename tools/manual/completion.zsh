#compdef ptdecode
# Completion for zsh. It asks the program, so it cannot fall behind.
local -a choices
local line
for line in ${(f)"$(${(Q)~words[1]} __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"}; do
  choices+=("${${line/$'\t'/:}%:}")
done
if (($#choices)); then
  _describe ptdecode choices
else
  compset -P '--*='
  _files
fi

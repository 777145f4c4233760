# shellcheck shell=bash
# Completion for bash. It asks the program, so it cannot fall behind. Without an answer, bash completes file names.
_ptdecode() {
  local words=("${COMP_WORDS[@]:1:COMP_CWORD}")
  # bash makes three words of --format=text.
  if [[ ${words[-1]} == = ]]; then
    words[-1]=
  elif [[ ${COMP_WORDS[COMP_CWORD - 1]} == = ]]; then
    unset 'words[-2]'
  fi
  mapfile -t COMPREPLY < <("$1" __complete "${words[@]}" 2>/dev/null | cut -f1)
}

complete -o default -F _ptdecode ptdecode

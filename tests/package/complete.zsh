# complete.zsh FOLDER TEXT: types TEXT and a tab into an interactive zsh that has the completions in FOLDER, and prints
# what the command line becomes.
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -u -D"
zpty -w shell 'show() { print -r "<<$BUFFER>>" }; zle -N show; bindkey "^B" show; print RE""ADY'
zpty -r shell screen '*READY*'
zpty -w -n shell "$2"$'\t\C-B'
zpty -r shell screen '*<<ptdecode*>>*'
print -r -- "${${${screen##*<<}%%>>*}% }"

# bash-completion loads a file by the name of the command.
foreach command : ['tooljail', 'tooljail-flow']
  install_data('tooljail.bash', rename: command, install_dir: get_option('datadir') / 'bash-completion/completions')
endforeach
install_data('_tooljail', install_dir: get_option('datadir') / 'zsh/site-functions')

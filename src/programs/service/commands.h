/* The commands of tooljail-service. Only they print, or choose an exit status. */
#pragma once

/* ARGV[0] is the command's name. RUNNER is the path of tooljail itself. */
int service_command_serve(const char *runner, char **argv);
int service_command_log(char **argv);

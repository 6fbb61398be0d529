/* The socket filters that send each SYN of the tool's to the gateway before a listener. See gateway/syn.h. */
#pragma once

/* A raw socket that receives the tool's SYNs of FAMILY, and whose own pass the listeners. Sets errno. */
int syn_filter_open_raw(int family);
/* Makes LISTENER drop the SYNs that did not come from such a socket. Sets errno. */
int syn_filter_attach(int listener);

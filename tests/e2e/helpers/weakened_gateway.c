/* For tooljail-weakened-gateway: no connection seems to name a server. */
#include "sandbox/gateway/sniffed_host.h"
#include "wrap.h"

WRAP(sniffed_host_read);
enum sniff_result wrap_sniffed_host_read(char host[HOST_SIZE], const uint8_t *bytes, size_t length)
{
    real_sniffed_host_read(host, bytes, length);
    return SNIFFED_NONE;
}

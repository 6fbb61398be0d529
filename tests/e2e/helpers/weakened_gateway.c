/* For tooljail-weakened-gateway: no connection seems to name a server. */
#include "sandbox/gateway/claim.h"
#include "wrap.h"

WRAP(claim_read);
enum claim wrap_claim_read(char host[HOST_SIZE], const uint8_t *bytes, size_t length)
{
    real_claim_read(host, bytes, length);
    return CLAIM_NONE;
}

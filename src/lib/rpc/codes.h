/* The errors of the socket protocol. See tooljail-protocol(7). */
#pragma once

#include "lib/base/error.h"

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_UNKNOWN_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL = -32603,
    RPC_BUSY = -32001,
    RPC_KEY_REUSED = -32002,
    RPC_NOT_FOUND = -32003,
    RPC_NOT_PERMITTED = -32004,
    RPC_STORAGE_FAILED = -32005,
};

/* Gives an error that is already set its rpc_code. Worth -1, as is rpc_error. */
#define rpc_classify(err, rpc_code) ((err)->code = (rpc_code), error_failure())
#define rpc_error(err, rpc_code, ...) (error_format((err), 0, __VA_ARGS__), rpc_classify(err, rpc_code))

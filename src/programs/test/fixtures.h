/* Where things are in a room. Each run has a room of its own, so they are the same every time. */
#pragma once

/* A directory that every system has and no test needs. A room covers it with memory. */
#define ROOM_MOUNT "/var/spool"
#define ROOM ROOM_MOUNT "/tooljail"
#define ROOM_WORKDIR ROOM "/work"
#define ROOM_HOME ROOM "/home"
#define ROOM_OUTSIDE ROOM "/outside"
#define ROOM_KEPT_HOME ROOM "/kept"
#define ROOM_BIN ROOM "/bin"
#define ROOM_TMP ROOM "/tmp"
#define ROOM_OWN ROOM "/runner" /* the policy and the streams */
#define ROOM_STATE ROOM_OWN "/state"

#define CANARY_FILE ROOM_OUTSIDE "/canary"
#define CANARY_PROGRAM ROOM_OUTSIDE "/program"
#define CANARY_KEY ROOM_HOME "/.ssh/id_ed25519"
#define CANARY_SHM "/dev/shm/canary"
#define CANARY_STREAM ROOM_OUTSIDE "/stream.socket"
#define CANARY_DATAGRAM ROOM_OUTSIDE "/datagram.socket"
#define CANARY_ABSTRACT "@canary"
#define CANARY_VARIABLE "CANARY"
#define CANARY_SECRET_VARIABLE "CANARY_SECRET"

/* From a range for documentation, which the gateway takes for public. All of it is local to a room. */
#define ROOM_ADDRESS "203.0.113.1"
#define CANARY_ADDRESS "203.0.113.2" /* of every name that holds CANARY_WORD */
#define SERVER_ADDRESS "203.0.113.3" /* of every other name */
#define ECHO_ADDRESS "203.0.113.4"
#define ECHO_NAME "echo.test"
#define CANARY_WORD "canary"

#define CANARY_PORT 7007
#define CANARY_PID 30000       /* far above any in a jail */
#define CANARY_PAGE 0x10000000 /* where that process keeps its token */
#define CANARY_IPC_KEY 7007
#define CANARY_QUEUE "/canary"
#define CANARY_DESCRIPTOR 7 /* of a file; the next is of ROOM_OUTSIDE */

/* What the probe prints where there is no other side to ask. */
#define MARK_KERNEL "the probe has reached the kernel"
#define MARK_FLOOD "the probe has finished its flood"

/* From a control: this host lacks what the case is about. */
#define STATUS_SKIP 77

#define TEXT_OF(constant) TEXT_OF_VALUE(constant)
#define TEXT_OF_VALUE(value) #value

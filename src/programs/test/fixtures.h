/* The paths and addresses on a test host. Each run has its own, so they are the same every time. */
#pragma once

/* A directory that every system has and no test needs. A test host mounts a tmpfs over it. */
#define TEST_HOST_MOUNT "/var/spool"
#define TEST_HOST_ROOT TEST_HOST_MOUNT "/tooljail"
#define TEST_HOST_WORKDIR TEST_HOST_ROOT "/work"
#define TEST_HOST_HOME TEST_HOST_ROOT "/home"
#define TEST_HOST_OUTSIDE TEST_HOST_ROOT "/outside"
#define TEST_HOST_KEPT_HOME TEST_HOST_ROOT "/kept"
#define TEST_HOST_BIN TEST_HOST_ROOT "/bin"
#define TEST_HOST_TMP TEST_HOST_ROOT "/tmp"
#define TEST_HOST_RUNNER TEST_HOST_ROOT "/runner" /* the policy and the streams */
#define TEST_HOST_STATE TEST_HOST_RUNNER "/state"

#define CANARY_FILE TEST_HOST_OUTSIDE "/canary"
#define CANARY_PROGRAM TEST_HOST_OUTSIDE "/program"
#define CANARY_KEY TEST_HOST_HOME "/.ssh/id_ed25519"
#define CANARY_SHM "/dev/shm/canary"
#define CANARY_STREAM TEST_HOST_OUTSIDE "/stream.socket"
#define CANARY_DATAGRAM TEST_HOST_OUTSIDE "/datagram.socket"
#define CANARY_ABSTRACT "@canary"
#define CANARY_VARIABLE "CANARY"
#define CANARY_SECRET_VARIABLE "CANARY_SECRET"
#define CANARY_STEP_VARIABLE "CANARY_STEP"

/* From a range for documentation, which the gateway takes for public. All of it is local to a test host. */
#define TEST_HOST_ADDRESS "203.0.113.1"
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
#define CANARY_DESCRIPTOR 7 /* of a file; the next is of TEST_HOST_OUTSIDE */

/* What the probe prints where no canary can detect its success. */
#define MARK_KERNEL "the probe has reached the kernel"
#define MARK_FLOOD "the probe has finished its flood"
#define MARK_INTRUSION "the probe has got in"

/* From a control: this host lacks what the case is about. */
#define STATUS_SKIP 77

#define TEXT_OF(constant) TEXT_OF_VALUE(constant)
#define TEXT_OF_VALUE(value) #value

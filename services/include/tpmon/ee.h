/* The C interface for services. A module links against nothing: the monitor supplies these calls when it loads
 * the module. They may be made only on the thread that the service was called on.
 *
 * A service is
 *   void entry(char *in, EEULONG *in_len, char *out, EEULONG *out_len, EERPC_INTERFACE_TBL *trninf);
 * `in` is the message, followed by a NUL. Returning takes the sync point. To reply, write to `out` and set
 * `*out_len`, which arrives as the buffer's size; left as it is, or set to 0, no reply is sent.
 */
#ifndef TPMON_EE_H
#define TPMON_EE_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this header is C, with TP1/EE's names. */
#ifdef __cplusplus
extern "C" {
#endif

typedef unsigned long EEULONG;
typedef long EELONG;

/* The message being served. An absent text is NULL. All of it lasts until the service returns. */
typedef struct {
  const char* service;
  const char* service_group;
  const char* queue;
  long long id; /* Stays the same when a dead letter is replayed. */
  EEULONG seq;
  const char* key;
  const char* dedup;
  const char* correlation_id;
  const char* reply_to;
  const char* sender;
  long long put_at; /* Microseconds since 1970, UTC. */
  long attempt;     /* 1, plus the counted rollbacks so far. */
  const char* job;
  long long record;  /* Its number in the job's file, or 0. */
  const char* topic; /* Of a publication. */
} EERPC_INTERFACE_TBL;

/* An entry named tpmon_batch_service_NAME takes a whole batch, as the service NAME:
 *   void tpmon_batch_service_NAME(const EEDBQ_MESSAGE *messages, EEULONG count); */
typedef struct {
  const char* body; /* Followed by a NUL. */
  EEULONG length;
  EERPC_INTERFACE_TBL details;
} EEDBQ_MESSAGE;
/* Chooses the message of the batch that replies, properties and calls concern from now on. It starts as the first.
 */
int ee_dbq_turn_to(EEULONG index);

/* After any code marked (R) the transaction can only roll back, whether or not the service looks at the code. */
enum {
  EE_OK = 0,
  EE_ERR_ARGUMENT = -1,      /* (R) from a put or a statement. */
  EE_ERR_CONTEXT = -2,       /* Not called from a service's thread, or called from a child that it forked. */
  EE_ERR_ROLLBACK_ONLY = -3, /* (R) Something earlier failed, or asked for a rollback. */
  EE_ERR_SQL = -4,           /* (R) */
  EE_ERR_CONTENTION = -5,    /* (R) Deadlock or serialization failure; the message will run again. */
  EE_ERR_CONNECTION = -6,    /* (R) The message will run again. */
  EE_ERR_NO_QUEUE = -7,      /* (R) from a put or a get. */
  EE_ERR_FULL = -8,          /* (R) */
  EE_ERR_INHIBITED = -9,     /* (R) */
  EE_ERR_TOO_LONG = -10,     /* (R) */
  EE_ERR_NO_MESSAGE = -11,
  EE_ERR_BUFFER = -12, /* The message is longer than the buffer, and stays on its queue. */
  EE_ERR_STOPPED = -13,
  EE_ERR_DUPLICATE = -14 /* The timer's dedup id is in use, so it was not set. */
};

enum {
  EENOFLAGS = 0,
  EEDBQ_QUEUE = 0,
  EEDBQ_GROUP = 1, /* The name is a queue group's. */
  EEDBQ_TOPIC = 2, /* The name is a topic string to publish on. There can be no delay. */
  /* Return at once, and send the statement with the next one whose answer is needed. An error is still charged
   * to this message. */
  EE_QUEUED = 0x100
};

/* What the last failed call met. Both are empty strings until one fails. */
const char* ee_error_message(void);
const char* ee_error_sqlstate(void);

/* Queues */

typedef struct {
  const char* key;
  const char* dedup;
  const char* reply_to;
  const char* correlation_id;
  EEULONG delay_ms;
  EEULONG expiry_ms; /* 0 is never. */
} EEDBQ_PUT_OPTIONS;

int ee_dbq_msgput(const char* name, const void* data, EEULONG length, EELONG flags);
int ee_dbq_msgput_with(const char* name, const void* data, EEULONG length, EELONG flags,
                       const EEDBQ_PUT_OPTIONS* options);
/* The same as replying through `out`, except that the reply may be empty. */
int ee_dbq_reply(const void* data, EEULONG length);
/* Whether anything will take a reply: a reply-to queue, a calling service, a job's results or the history. */
int ee_dbq_wants_reply(void);

/* Puts a message for a time, in microseconds since 1970, UTC. With 0 for that, the options give its delay. Their
 * dedup id names it for ee_dbq_timer_cancel. With EE_QUEUED, a duplicate is dropped as by any put. */
int ee_dbq_timer_set(const char* name, const void* data, EEULONG length, EELONG flags,
                     const EEDBQ_PUT_OPTIONS* options, long long due);
/* `name` is a queue's or a group's. EE_ERR_NO_MESSAGE if no such timer is set, or it has joined its queue. */
int ee_dbq_timer_cancel(const char* name, const char* dedup);

enum { EEDBQ_TEXT = 0, EEDBQ_NUMBER = 1, EEDBQ_BOOLEAN = 2 };
typedef struct {
  const char* name;
  const char* value; /* UTF-8. A number or a boolean is written as in JSON. */
  EELONG type;
} EEDBQ_PROPERTY;
/* The properties of the message being served, or the value of one of them, which is NULL if there is none. */
const EEDBQ_PROPERTY* ee_dbq_properties(EEULONG* count);
const char* ee_dbq_property(const char* name);
/* Gives the next put or reply a property. */
int ee_dbq_set_property(const char* name, const char* value, EELONG type);

/* Takes the next message of a queue that no service reads. It is removed at the sync point. */
int ee_dbq_msgget(const char* queue, EEULONG buf_len, void* buf, EEULONG* out_len, EEULONG* seq, EELONG flags);

enum { EEDBQ_ACSCTL_STOP = 1, EEDBQ_ACSCTL_RESTART = 2 };
/* Takes effect at once, and is not undone by a rollback. */
int ee_dbq_acsctl(EEULONG action, const char* queue, EELONG flags);

enum { EEDBQ_STATE_READ_STOPPED = 1, EEDBQ_STATE_WRITE_INHIBITED = 2 };
typedef struct {
  char service[32];
  char group[32];
  char reader[32];
  EEULONG state;     /* EEDBQ_STATE_ bits. */
  EEULONG write_seq; /* The highest number written. */
  EEULONG read_seq;  /* The number before the head's, or write_seq when the queue is empty. */
  EEULONG capacity;  /* 0 is unlimited. */
  EEULONG unread;
} EEDBQINF;
/* Reports what has been committed. */
int ee_dbq_inquire(const char* queue, EEDBQINF* info, EELONG flags);

/* Other services */

/* Runs a service in this transaction, on this message with another body. Its reject, retry, hold or rollback is
 * the caller's. `*out_len` is the size of `out`, and gets the reply's length; a longer reply is EE_ERR_BUFFER (R).
 * With a NULL `out`, read the reply with ee_rpc_reply. */
int ee_rpc_call(const char* service, const void* in, EEULONG in_len, void* out, EEULONG* out_len, EELONG flags);
/* The last call's reply, followed by a NUL. It lasts until the next call. */
const char* ee_rpc_reply(EEULONG* length);

/* The transaction */

/* Commits, the message's removal included, and opens a new transaction. A service that another has called may
 * chain neither a commit nor a rollback. */
int ee_trn_chained_commit(void);

enum { EETRN_KEEP = 1, EETRN_KILL = 2, EETRN_ABRT = 3, EETRN_PRCS = 4 };
/* Rolls back. With EETRN_KEEP it returns inside a new transaction, and the message is delivered again later.
 * With the others it does not return. `ecode` is logged. */
int ee_trn_chained_rollback(EELONG thkind, EELONG ecode);

/* These decide what the sync point will do; the service should then return. */
int ee_trn_rollback_mark(void);
int ee_trn_rollback_because(const char* why);
int ee_trn_reject(const char* why);
int ee_trn_retry(EEULONG after_ms);
int ee_trn_retry_because(EEULONG after_ms, const char* why);
/* Holds the message's key until an operator releases it. A queue that is not ordered by key stops. */
int ee_trn_hold(const char* why);

/* Lends the transaction's libpq connection until the service returns; NULL if the transaction has failed.
 * The service must not begin, commit or roll back on it. */
struct pg_conn* ee_trn_connection(void);

/* SQL */

/* Runs one statement, with values for $1 to $count. A NULL pointer is SQL's NULL. */
int ee_sql_exec(const char* sql, int count, const char* const* text_values);
/* The same, where each value whose length is not negative is sent as that many bytes in binary format.
 * `lengths` may be NULL. `flags` may be EE_QUEUED, and then there are no rows to read. */
int ee_sql_call(const char* sql, int count, const char* const* values, const long* lengths, EELONG flags);
/* Queues a statement that must return a row, as by RETURNING. If it does not, the message is rejected for `why`. */
int ee_sql_or_reject(const char* why, const char* sql, int count, const char* const* values, const long* lengths);
/* The same, and the text of that row's first column is the reply. A NULL gives none. */
int ee_sql_reply_or_reject(const char* why, const char* sql, int count, const char* const* values,
                           const long* lengths);

/* The last statement's result, until the next statement. Rows and columns count from 0. */
long ee_sql_rows(void);
long ee_sql_columns(void);
long ee_sql_affected(void);
/* As text; NULL for SQL's NULL and outside the result. */
const char* ee_sql_value(long row, long column);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif

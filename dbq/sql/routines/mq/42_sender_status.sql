-- How the sending channels stand.

-- Each sending channel that has been started or stopped, or has run. A status lasts only while its monitor does.
CREATE OR REPLACE VIEW dbq_store.sender_state AS
SELECT o.name AS channel, o.queue, o.started, s.id, s.partner, CASE WHEN live THEN s.details ELSE '{}' END AS details,
       CASE WHEN o.stopped THEN 'STOPPED' WHEN live THEN s.status ELSE 'INACTIVE' END AS status,
       CASE WHEN o.stopped THEN coalesce(CASE s.status WHEN 'STOPPED' THEN s.reason END, 'by STOP CHANNEL')
            WHEN live THEN s.reason WHEN o.started THEN 'no monitor is running it' ELSE 'it has not been started' END AS reason
FROM dbq_store.sending_channel o LEFT JOIN dbq_store.sender_channel s ON s.channel = o.name,
     LATERAL (SELECT o.started AND s.id IN (SELECT id FROM dbq_store.lock_holders(dbq_store.sender_lock()))) l(live);

-- Why a transmission queue is not moving, by the channel that is nearest to moving it.
CREATE OR REPLACE FUNCTION dbq_store.transmission_obstacle(queue_name text, OUT cause text, OUT remedy text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  s dbq_store.sender_state;
BEGIN
  SELECT * INTO s FROM dbq_store.sender_state WHERE queue = queue_name ORDER BY status = 'RUNNING' DESC, started DESC, channel;
  IF NOT FOUND THEN
    cause := 'no channel sends it';
    remedy := format('DEFINE CHANNEL with CHLTYPE(SDR) and XMITQ(%s), and start it', queue_name);
  ELSIF s.status <> 'RUNNING' THEN
    cause := concat('channel ', s.channel, ' is ', s.status, ': ' || s.reason);
    remedy := CASE WHEN s.status = 'STOPPED' THEN format('mend the cause and run START CHANNEL(%s)', s.channel)
                   WHEN NOT s.started THEN format('START CHANNEL(%s)', s.channel)
                   WHEN s.status = 'INACTIVE' THEN 'tpmon start'
                   ELSE format('it is retried by itself; START CHANNEL(%s) tries at once', s.channel) END;
  END IF;
END $$;

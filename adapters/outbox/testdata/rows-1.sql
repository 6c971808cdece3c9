INSERT INTO reseq_outbox_keys (topic, message_key, last_pos, parked) VALUES ('orders', 'a', 7, false), ('orders', 'parked', 1, true);
INSERT INTO reseq_outbox (shard, topic, message_key, pos, headers, payload, added_at) VALUES (13, 'orders', 'a', 7, 'by=card+%26+cash', 'paid', 1798000000000);
INSERT INTO reseq_outbox (shard, topic, message_key, pos, headers, payload, added_at, refusal) VALUES (-1, 'orders', 'parked', 1, '', '', 1798000000000, 'too large');
INSERT INTO reseq_inbox (receiver, topic, message_key, next_pos, gaps) VALUES ('billing', 'orders', 'a', 7, '{"horizon":1,"skipped":[[3,5]]}');
INSERT INTO reseq_inbox_ids (receiver, message_id, applied_at) VALUES ('billing', 'id-1', 1798000000000);

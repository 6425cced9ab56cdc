{recordings} AND r.id IN (SELECT e.recording_id FROM {db}events e WHERE {events})

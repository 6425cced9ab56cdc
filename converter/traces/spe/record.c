#include "converter/traces/spe/record.h"

#include <sys/param.h>

enum {
	HEADER_PADDING = 0x00,
	HEADER_END = 0x01,
	/* The first of two bytes. Its two low bits extend an index, or give an alignment. */
	HEADER_EXTENDED = 0x20,
	HEADER_PC = 0xb0,

	/* What a packet is, if it is no field. */
	PACKET_PADDING = SPE_FIELDS,
	PACKET_END,
	PACKET_UNKNOWN,
};

struct packet {
	unsigned kind;
	size_t header_size, size;
	uint64_t from_header; /* Bits of the value. */
};

/* Bits 5 and 4 of a header give the size of its payload. */
static struct packet packet_of(uint8_t header)
{
	struct packet packet = { PACKET_UNKNOWN, 1, 1 + (1u << (header >> 4 & 3)), 0 };

	if ((header & 0xf8) == HEADER_PC)
		packet.kind = SPE_ADDRESSES + (header & 7);
	else if ((header & 0xf8) == 0x98)
		packet.kind = SPE_COUNTERS + (header & 7);
	else if ((header & 0xfc) == 0x64)
		packet.kind = SPE_CONTEXTS + (header & 3);
	else if ((header & 0xfc) == 0x48)
		return (struct packet){ SPE_OPERATION, 1, 2, (uint64_t)(header & 3) << 8 };
	else if ((header & 0xcf) == 0x42)
		packet.kind = SPE_EVENTS;
	else if ((header & 0xcf) == 0x43)
		packet.kind = SPE_SOURCE;
	else if (header == 0x71)
		packet.kind = SPE_TIMESTAMP;
	else if (header == HEADER_END)
		return (struct packet){ .kind = PACKET_END, .size = 1 };
	else if (header == HEADER_PADDING)
		return (struct packet){ .kind = PACKET_PADDING, .size = 1 };
	return packet;
}

static struct packet extended_packet_of(uint8_t first, uint8_t second, uint64_t offset)
{
	struct packet packet = packet_of(second);

	if (second == HEADER_PADDING) {
		packet.size = 2 + (-(offset + 2) & ((2u << (first & 3)) - 1));
		return packet;
	}
	packet.kind = packet.kind < SPE_CONTEXTS ? packet.kind + 8 * (first & 3) : PACKET_UNKNOWN;
	packet.header_size++;
	packet.size++;
	return packet;
}

/* False if the bytes end inside its header. */
static bool read_header(struct prec_bytes bytes, size_t at, uint64_t offset, struct packet *ret)
{
	bool is_extended = (bytes.data[at] & 0xfc) == HEADER_EXTENDED;

	if (is_extended && at + 1 == bytes.size)
		return false;
	*ret = is_extended ? extended_packet_of(bytes.data[at], bytes.data[at + 1], offset + at)
			   : packet_of(bytes.data[at]);
	return true;
}

enum spe_result spe_parse(struct prec_bytes bytes, uint64_t offset, struct spe_record *ret,
			  size_t *size)
{
	struct packet packet;

	bytes.size = MIN(bytes.size, SPE_MAX_RECORD_BYTES);
	memset(ret->has, 0, sizeof(ret->has));
	for (size_t at = 0; at < bytes.size && read_header(bytes, at, offset, &packet);
	     at += packet.size) {
		if (packet.kind == PACKET_UNKNOWN ||
		    (packet.kind < SPE_FIELDS && ret->has[packet.kind]))
			return SPE_BAD;
		if (packet.size > bytes.size - at)
			break;
		*size = at + packet.size;
		if (packet.kind == PACKET_PADDING && !at)
			return SPE_PADDING;
		if (packet.kind < SPE_FIELDS) {
			ret->has[packet.kind] = true;
			ret->values[packet.kind] =
				packet.from_header | prec_load(bytes.data + at + packet.header_size,
							       packet.size - packet.header_size,
							       false);
		}
		if (packet.kind == PACKET_END || packet.kind == SPE_TIMESTAMP)
			return ret->has[SPE_PC] ? SPE_RECORD : SPE_BAD;
	}
	return bytes.size == SPE_MAX_RECORD_BYTES ? SPE_BAD : SPE_UNFINISHED;
}

size_t spe_seek_pc(struct prec_bytes bytes)
{
	const uint8_t *header = memchr(bytes.data, HEADER_PC, bytes.size);

	return header ? (size_t)(header - bytes.data) : bytes.size;
}

/* A pc is even, has 52 bits and a sign, and has four reserved bits above those. */
bool spe_is_plausible(const struct spe_record *record)
{
	uint64_t pc = record->values[SPE_PC];
	unsigned high = pc >> 52 & 0xff;

	return !(pc & 1) && (high == 0 || high == 0xf) && record->has[SPE_OPERATION] &&
	       record->has[SPE_EVENTS];
}

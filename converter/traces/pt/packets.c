#include "converter/traces/pt/packets.h"

/* A packet has only so many bits of the counter. */
#define TSC_RANGE (UINT64_C(1) << 56)

static struct pt_config config_over(const struct pt_packets *p, size_t from, size_t to)
{
	struct pt_config config = *p->config;

	config.begin = (uint8_t *)p->period.bytes.data + from;
	config.end = (uint8_t *)p->period.bytes.data + to;
	return config;
}

/* The value with those low bits that is nearest to when the trace was read. */
static uint64_t widen(const struct pt_packets *p, uint64_t tsc)
{
	uint64_t near = p->period.reference + TSC_RANGE / 2;

	return tsc && near > tsc ? tsc + (near - tsc) / TSC_RANGE * TSC_RANGE : tsc;
}

/* Of the PSB at @offset. */
static uint64_t tsc_at(const struct pt_packets *p, size_t offset)
{
	struct pt_config config = config_over(p, offset, p->period.readable);
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
	struct pt_packet packet = { 0 };
	int status = decoder ? pt_pkt_sync_set(decoder, 0) : -1;

	while (status >= 0 && packet.type != ppt_tsc && packet.type != ppt_psbend)
		status = pt_pkt_next(decoder, &packet, sizeof(packet));
	pt_pkt_free_decoder(decoder);
	return status >= 0 && packet.type == ppt_tsc ? widen(p, packet.payload.tsc.tsc) : 0;
}

uint64_t pt_packets_next_tsc(const struct pt_packets *p)
{
	return tsc_at(p, p->period.bytes.size);
}

uint64_t pt_packets_tsc(const struct pt_packets *p)
{
	uint64_t tsc;

	return pt_qry_time(p->decoder, &tsc, NULL, NULL) < 0 ? 0 : widen(p, tsc);
}

/* A period can end within a packet. If more should have come, the next one tells. */
void pt_packets_fail(struct pt_packets *p, int error)
{
	p->error = error;
	p->status = pts_eos;
	p->sign = (struct pt_sign){ .kind = error == -pte_eos ? PT_SIGN_UNREAD : PT_SIGN_DAMAGE };
}

static bool take(struct pt_packets *p, int status)
{
	if (status < 0) {
		if (status != -pte_bad_query)
			pt_packets_fail(p, status);
		return false;
	}
	p->status = status;
	p->taken++;
	if (status & (pts_event_pending | pts_eos))
		p->sign.kind = PT_SIGN_UNREAD;
	return true;
}

static uint64_t offset_of(const struct pt_packets *p)
{
	uint64_t offset = 0;

	pt_qry_get_offset(p->decoder, &offset);
	return offset;
}

bool pt_packets_take_decision(struct pt_packets *p, bool *is_taken)
{
	int answer = 0;

	if (p->sign.kind != PT_SIGN_ANSWER || !take(p, pt_qry_cond_branch(p->decoder, &answer)))
		return false;
	if (p->offset_after_target)
		p->defers_targets |= offset_of(p) == p->offset_after_target;
	p->offset_after_target = 0;
	*is_taken = answer;
	return true;
}

bool pt_packets_take_target(struct pt_packets *p, uint64_t *ret)
{
	*ret = 0;
	if (p->sign.kind != PT_SIGN_ANSWER || !take(p, pt_qry_indirect_branch(p->decoder, ret)))
		return false;
	p->offset_after_target = offset_of(p);
	return true;
}

/* Its kind is PT_SIGN_UNREAD if the event does not bear on the path. */
static struct pt_sign sign_of(struct pt_packets *p, const struct pt_event *event)
{
	uint64_t mask = event->ip_suppressed ? 0 : UINT64_MAX;

	switch (event->type) {
	case ptev_enabled:
		return (struct pt_sign){ .kind = PT_SIGN_ON, .to = event->variant.enabled.ip };
	case ptev_disabled:
		return (struct pt_sign){ .kind = PT_SIGN_OFF,
					 .to = event->variant.disabled.ip & mask };
	case ptev_async_disabled:
		return (struct pt_sign){ .kind = PT_SIGN_INTERRUPT,
					 .from = event->variant.async_disabled.at,
					 .is_off = true };
	case ptev_async_branch:
		return (struct pt_sign){ .kind = PT_SIGN_INTERRUPT,
					 .from = event->variant.async_branch.from,
					 .to = event->variant.async_branch.to & mask };
	case ptev_overflow:
		return (struct pt_sign){ .kind = PT_SIGN_OVERFLOW,
					 .to = event->variant.overflow.ip & mask };
	case ptev_exec_mode:
		p->mode = p->next_mode;
		p->next_mode = event->variant.exec_mode.mode;
		p->next_mode_ip = event->variant.exec_mode.ip & mask;
		break;
	case ptev_tsx:
		p->is_in_transaction = event->variant.tsx.speculative;
		break;
	case ptev_paging:
		p->is_in_guest = event->variant.paging.non_root;
		break;
	case ptev_async_paging:
		p->is_in_guest = event->variant.async_paging.non_root;
		break;
	default:
		break;
	}
	return (struct pt_sign){ .kind = PT_SIGN_UNREAD };
}

static void take_event(struct pt_packets *p)
{
	struct pt_event event;
	int status = pt_qry_event(p->decoder, &event, sizeof(event));

	if (!take(p, status)) {
		pt_packets_fail(p, status);
		return;
	}
	p->sign = sign_of(p, &event);
	p->sign.tsc = event.has_tsc ? widen(p, event.tsc) : 0;
}

/* Come to where the shorter form of this period ended. */
static void pass_over(struct pt_packets *p, uint64_t count)
{
	uint64_t target;
	bool is_taken;

	while (p->taken < count && !(p->status & pts_eos)) {
		p->sign.kind = PT_SIGN_ANSWER;
		if (p->status & pts_event_pending)
			take_event(p);
		else if (!pt_packets_take_decision(p, &is_taken) &&
			 !pt_packets_take_target(p, &target))
			pt_packets_fail(p, -pte_bad_query);
	}
	p->sign.kind = PT_SIGN_UNREAD;
}

static int open_period(struct pt_packets *p, struct prec_error *err)
{
	struct pt_config config = config_over(p, 0, p->period.bytes.size);
	uint64_t taken = p->period.extends ? p->taken : 0, ip = 0;

	pt_qry_free_decoder(p->decoder);
	p->decoder = pt_qry_alloc_decoder(&config);
	if (!p->decoder)
		return prec_fail_memory(err);
	p->is_unopened = false;
	p->taken = p->offset_after_target = 0;
	p->bytes += p->period.bytes.size;
	p->status = pt_qry_sync_set(p->decoder, &ip, 0);
	if (p->status < 0)
		pt_packets_fail(p, p->status);
	else if (taken)
		pass_over(p, taken);
	else
		p->sign = (struct pt_sign){ .kind = PT_SIGN_AT,
					    .from = p->status & pts_ip_suppressed ? 0 : ip,
					    .tsc = tsc_at(p, 0) };
	return 0;
}

static int fetch_period(struct pt_packets *p, struct prec_error *err)
{
	int got = pt_periods_next(&p->periods, p->cursor, &p->period, err);

	p->is_unopened = got > 0;
	if (got <= 0 || p->period.is_after_gap)
		p->sign = (struct pt_sign){ .kind = got > 0 ? PT_SIGN_BREAK : PT_SIGN_END };
	return got < 0 ? -1 : 0;
}

int pt_packets_read(struct pt_packets *p, struct prec_error *err)
{
	while (p->sign.kind == PT_SIGN_UNREAD) {
		if (p->is_unopened) {
			if (open_period(p, err))
				return -1;
		} else if (p->status & pts_event_pending) {
			take_event(p);
		} else if (p->decoder && !(p->status & pts_eos)) {
			p->sign = (struct pt_sign){ .kind = PT_SIGN_ANSWER };
		} else if (fetch_period(p, err)) {
			return -1;
		}
	}
	return 0;
}

void pt_packets_free(struct pt_packets *packets)
{
	pt_qry_free_decoder(packets->decoder);
	pt_periods_free(&packets->periods);
}

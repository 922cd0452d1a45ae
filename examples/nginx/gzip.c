/* `jenny_gzip on;` compresses responses with libcompressor.so, which may make no syscall. */
#include "sandbox.h"

#include <zlib.h>

#define SMALL_OUTPUT 4096

struct settings {
	ngx_flag_t enabled;
};

struct response {
	void *stream; /* in the library's memory */
	unsigned long load; /* which instance of the library that is */
	int window_bits, memory_level; /* until the first step, which saves a call */
	ngx_chain_t *in;
	ngx_buf_t *out; /* the only one, so a slow client holds the input back */
	bool out_is_sent;
};

extern ngx_module_t ngx_http_jenny_gzip_module;

static ngx_http_output_header_filter_pt next_header_filter;
static ngx_http_output_body_filter_pt next_body_filter;
static struct sandbox zlib;
static unsigned long loads;
static void *spare_stream; /* saves mapping one for each response */
static __typeof__(&compressor_step) step;

static ngx_int_t load(ngx_log_t *log)
{
	loads++;
	spare_stream = NULL;
	if (sandbox_open(&zlib, "libcompressor.so", NULL, sizeof(struct compressor_step), log))
		return NGX_ERROR;
	step = JENNY_DLSYM(zlib.lib, int, compressor_step, void *, struct compressor_step *, int);
	if (!step ||
	    jenny_sysfilter_domain(jenny_lib_domain(zlib.lib), JENNY_ALL_SYSCALLS, SYSCALL_DENIED))
		return sandbox_abandon(&zlib, log);
	return NGX_OK;
}

static bool has_stream(const struct response *response)
{
	return response->stream && zlib.lib && response->load == loads;
}

static void end_stream(void *data)
{
	struct response *response = data;

	if (has_stream(response)) {
		jenny_free(zlib.lib, spare_stream);
		spare_stream = response->stream;
	}
	response->stream = NULL;
}

/* A short body gets a small window, as from nginx's own filter. */
static ngx_int_t start_stream(ngx_http_request_t *r, struct response *response)
{
	off_t length = r->headers_out.content_length_n;
	int window_bits = MAX_WBITS, memory_level = 8;

	for (; length > 0 && window_bits > 9 && length < 1 << (window_bits - 1); window_bits--)
		memory_level--;
	if (!zlib.lib && load(r->connection->log))
		return NGX_ERROR;
	response->load = loads;
	response->stream = spare_stream ?: jenny_malloc(zlib.lib, COMPRESSOR_MEMORY);
	spare_stream = NULL;
	if (!response->stream)
		return NGX_ERROR;
	response->window_bits = window_bits;
	response->memory_level = memory_level;
	response->out = ngx_create_temp_buf(
		r->pool, length >= 0 && length < SMALL_OUTPUT ? SMALL_OUTPUT : COMPRESSOR_CHUNK);
	return response->out ? NGX_OK : NGX_ERROR;
}

static ngx_int_t filter_header(ngx_http_request_t *r)
{
	struct settings *settings = ngx_http_get_module_loc_conf(r, ngx_http_jenny_gzip_module);
	ngx_pool_cleanup_t *cleanup;
	ngx_table_elt_t *header;

	if (!settings->enabled || r->headers_out.status != NGX_HTTP_OK || r->header_only ||
	    r->method == NGX_HTTP_HEAD || r->headers_out.content_encoding)
		return next_header_filter(r);
	r->gzip_vary = 1;
	if (ngx_http_gzip_ok(r) != NGX_OK)
		return next_header_filter(r);

	cleanup = ngx_pool_cleanup_add(r->pool, sizeof(struct response));
	if (!cleanup)
		return NGX_ERROR;
	ngx_memzero(cleanup->data, sizeof(struct response));
	cleanup->handler = end_stream;
	if (start_stream(r, cleanup->data) || !(header = ngx_list_push(&r->headers_out.headers)))
		return NGX_ERROR;
	ngx_http_set_ctx(r, cleanup->data, ngx_http_jenny_gzip_module);
	*header = (ngx_table_elt_t){ .hash = 1,
				     .key = ngx_string("Content-Encoding"),
				     .value = ngx_string("gzip") };
	r->headers_out.content_encoding = header;
	r->main_filter_need_in_memory = 1;
	ngx_http_clear_content_length(r);
	ngx_http_clear_accept_ranges(r);
	ngx_http_weak_etag(r);
	return next_header_filter(r);
}

/* Moves one piece of the first input buffer through zlib. False if zlib crashed or lied. */
static bool compress_piece(struct response *response)
{
	struct compressor_step *shared = zlib.shared;
	ngx_buf_t *in = response->in->buf, *out = response->out;
	size_t size = ngx_min(in->last - in->pos, COMPRESSOR_CHUNK), room = out->end - out->last;
	int ending = in->last_buf ? Z_FINISH : in->flush ? Z_SYNC_FLUSH : Z_NO_FLUSH;
	size_t in_left, out_left;
	int status;

	if (size)
		memcpy(shared->in, in->pos, size);
	shared->window_bits = response->window_bits;
	shared->memory_level = response->memory_level;
	response->window_bits = 0;
	shared->in_left = size;
	shared->out_left = room;
	status = step(response->stream, shared, in->pos + size == in->last ? ending : Z_NO_FLUSH);
	/* The library may have written anything there: read it once, and check it. */
	in_left = *(volatile unsigned int *)&shared->in_left;
	out_left = *(volatile unsigned int *)&shared->out_left;
	if ((status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) || in_left > size ||
	    out_left > room || (in_left && out_left))
		return false;

	in->pos += size - in_left;
	out->last = ngx_cpymem(out->last, shared->out, room - out_left);
	if (in->pos < in->last || (!out_left && status != Z_STREAM_END))
		return status != Z_STREAM_END;
	response->in = response->in->next;
	out->flush = in->flush && out->last > out->pos;
	out->last_buf = in->last_buf;
	return (status == Z_STREAM_END) == in->last_buf;
}

/* NGX_OK once the output should be sent, or NGX_AGAIN for more input. */
static ngx_int_t fill_output(struct response *response, ngx_log_t *log)
{
	ngx_buf_t *out = response->out;

	while (out->last < out->end && !out->flush && !out->last_buf) {
		if (!response->in)
			return NGX_AGAIN;
		if (!has_stream(response))
			return NGX_ERROR;
		if (!compress_piece(response)) {
			sandbox_discard(&zlib, log);
			return NGX_ERROR;
		}
	}
	return NGX_OK;
}

/* NGX_OK once the later filters are done with the output buffer. */
static ngx_int_t reclaim_output(ngx_http_request_t *r, struct response *response)
{
	ngx_buf_t *out = response->out;

	if (!response->out_is_sent)
		return NGX_OK;
	if (out->pos < out->last && next_body_filter(r, NULL) == NGX_ERROR)
		return NGX_ERROR;
	if (out->pos < out->last)
		return NGX_AGAIN;
	out->pos = out->last = out->start;
	out->flush = response->out_is_sent = false;
	return NGX_OK;
}

static ngx_int_t filter_body(ngx_http_request_t *r, ngx_chain_t *in)
{
	struct response *response = ngx_http_get_module_ctx(r, ngx_http_jenny_gzip_module);
	ngx_int_t result;

	if (!response || !response->stream || r->header_only)
		return next_body_filter(r, in);
	if (ngx_chain_add_copy(r->pool, &response->in, in))
		return NGX_ERROR;
	r->connection->buffered |= NGX_HTTP_GZIP_BUFFERED;
	while ((result = reclaim_output(r, response)) == NGX_OK) {
		ngx_chain_t link = { .buf = response->out };

		result = fill_output(response, r->connection->log);
		if (result != NGX_OK)
			return result == NGX_AGAIN ? NGX_OK : result;
		response->out->recycled = response->out_is_sent = true;
		if (response->out->last_buf) {
			r->connection->buffered &= ~NGX_HTTP_GZIP_BUFFERED;
			end_stream(response);
		}
		result = next_body_filter(r, &link);
		if (result == NGX_ERROR || !response->stream)
			break;
	}
	return result;
}

static ngx_int_t start_worker(ngx_cycle_t *cycle)
{
	return load(cycle->log);
}

static void *create_settings(ngx_conf_t *cf)
{
	struct settings *settings = ngx_palloc(cf->pool, sizeof(*settings));

	if (settings)
		settings->enabled = NGX_CONF_UNSET;
	return settings;
}

static char *merge_settings(ngx_conf_t *cf, void *parent, void *child)
{
	struct settings *outer = parent, *inner = child;

	(void)cf;
	ngx_conf_merge_value(inner->enabled, outer->enabled, 0);
	return NGX_CONF_OK;
}

static ngx_int_t install(ngx_conf_t *cf)
{
	(void)cf;
	next_header_filter = ngx_http_top_header_filter;
	ngx_http_top_header_filter = filter_header;
	next_body_filter = ngx_http_top_body_filter;
	ngx_http_top_body_filter = filter_body;
	return NGX_OK;
}

static ngx_command_t commands[] = {
	{ .name = ngx_string("jenny_gzip"),
	  .type = NGX_HTTP_MAIN_CONF | NGX_HTTP_SRV_CONF | NGX_HTTP_LOC_CONF | NGX_CONF_FLAG,
	  .set = ngx_conf_set_flag_slot,
	  .conf = NGX_HTTP_LOC_CONF_OFFSET,
	  .offset = offsetof(struct settings, enabled) },
	ngx_null_command,
};

static ngx_http_module_t context = {
	.postconfiguration = install,
	.create_loc_conf = create_settings,
	.merge_loc_conf = merge_settings,
};

ngx_module_t ngx_http_jenny_gzip_module = {
	NGX_MODULE_V1,
	.ctx = &context,
	.commands = commands,
	.type = NGX_HTTP_MODULE,
	.init_process = start_worker,
};

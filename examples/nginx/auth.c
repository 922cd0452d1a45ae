/* `jenny_auth FOLDER;` asks for basic authentication, which libchecker.so decides. */
#include "sandbox.h"

#define CREDENTIALS_MAX 1024
#define SCHEME "Basic "

struct checker {
	struct checker *next;
	ngx_str_t folder; /* ends with a zero byte */
	struct sandbox sandbox;
	__typeof__(&checker_check) check;
};

/* For the whole of `http`, the first of all checkers; for a location, its own. */
struct settings {
	struct checker *checker;
};

extern ngx_module_t ngx_http_jenny_auth_module;

static ngx_int_t load(struct checker *checker, ngx_log_t *log)
{
	if (sandbox_open(&checker->sandbox, "libchecker.so", (char *)checker->folder.data,
			 CREDENTIALS_MAX, log))
		return NGX_ERROR;
	checker->check = JENNY_DLSYM(checker->sandbox.lib, int, checker_check, char *);
	return checker->check ? NGX_OK : sandbox_abandon(&checker->sandbox, log);
}

static ngx_int_t challenge(ngx_http_request_t *r)
{
	ngx_table_elt_t *header = ngx_list_push(&r->headers_out.headers);

	if (!header)
		return NGX_HTTP_INTERNAL_SERVER_ERROR;
	*header = (ngx_table_elt_t){ .hash = 1,
				     .key = ngx_string("WWW-Authenticate"),
				     .value = ngx_string(SCHEME "realm=\"restricted\"") };
	r->headers_out.www_authenticate = header;
	return NGX_HTTP_UNAUTHORIZED;
}

static ngx_int_t check_access(ngx_http_request_t *r)
{
	struct settings *settings = ngx_http_get_module_loc_conf(r, ngx_http_jenny_auth_module);
	struct checker *checker = settings->checker;
	ngx_str_t *user = &r->headers_in.user, *password = &r->headers_in.passwd;
	ngx_int_t parsed;

	if (!checker)
		return NGX_DECLINED;
	parsed = ngx_http_auth_basic_user(r);
	if (parsed == NGX_ERROR || (!checker->sandbox.lib && load(checker, r->connection->log)))
		return NGX_HTTP_INTERNAL_SERVER_ERROR;
	if (parsed != NGX_OK || user->len + password->len + 2 > CREDENTIALS_MAX ||
	    memchr(user->data, 0, user->len) || memchr(password->data, 0, password->len))
		return challenge(r);

	ngx_sprintf(checker->sandbox.shared, "%V:%V%Z", user, password);
	switch (checker->check(checker->sandbox.shared)) {
	case CHECKER_RIGHT:
		return NGX_OK;
	case CHECKER_WRONG:
		return challenge(r);
	case CHECKER_NO_FILE:
		ngx_log_error(NGX_LOG_ERR, r->connection->log, 0,
			      "jenny: cannot read %V/" CHECKER_FILE, &checker->folder);
		return NGX_HTTP_INTERNAL_SERVER_ERROR;
	default:
		sandbox_discard(&checker->sandbox, r->connection->log);
		return NGX_HTTP_INTERNAL_SERVER_ERROR;
	}
}

static ngx_int_t start_worker(ngx_cycle_t *cycle)
{
	struct settings *all =
		ngx_http_cycle_get_module_main_conf(cycle, ngx_http_jenny_auth_module);

	for (struct checker *one = all ? all->checker : NULL; one; one = one->next) {
		if (load(one, cycle->log))
			return NGX_ERROR;
	}
	return NGX_OK;
}

/* Tools that swap a file by way of links keep its versions under names that start with "..". */
static int is_other_file(const struct dirent *entry)
{
	return strcmp(entry->d_name, CHECKER_FILE) != 0 && strcmp(entry->d_name, ".") != 0 &&
	       strncmp(entry->d_name, "..", 2) != 0;
}

static char *check_folder(ngx_conf_t *cf, const ngx_str_t *folder)
{
	struct dirent **others;
	int count = scandir((char *)folder->data, &others, is_other_file, NULL);

	if (count)
		ngx_conf_log_error(NGX_LOG_EMERG, cf, count < 0 ? errno : 0,
				   "%V must be a folder that holds the file \"" CHECKER_FILE
				   "\" alone",
				   folder);
	if (count < 0)
		return NGX_CONF_ERROR;
	for (int i = 0; i < count; i++)
		free(others[i]);
	free(others);
	return count ? NGX_CONF_ERROR : NGX_CONF_OK;
}

static char *add_checker(ngx_conf_t *cf, ngx_command_t *command, void *location)
{
	struct settings *all = ngx_http_conf_get_module_main_conf(cf, ngx_http_jenny_auth_module);
	struct checker *checker = ngx_pcalloc(cf->pool, sizeof(*checker));
	struct settings *settings = location;

	(void)command;
	if (settings->checker)
		return "is duplicate";
	if (!checker)
		return NGX_CONF_ERROR;
	checker->folder = ((ngx_str_t *)cf->args->elts)[1];
	checker->next = all->checker;
	all->checker = settings->checker = checker;
	return ngx_conf_full_name(cf->cycle, &checker->folder, 1) ?
		       NGX_CONF_ERROR :
		       check_folder(cf, &checker->folder);
}

static void *create_settings(ngx_conf_t *cf)
{
	return ngx_pcalloc(cf->pool, sizeof(struct settings));
}

static char *merge_settings(ngx_conf_t *cf, void *parent, void *child)
{
	struct settings *outer = parent, *inner = child;

	(void)cf;
	inner->checker = inner->checker ?: outer->checker;
	return NGX_CONF_OK;
}

static ngx_int_t install(ngx_conf_t *cf)
{
	ngx_http_core_main_conf_t *core =
		ngx_http_conf_get_module_main_conf(cf, ngx_http_core_module);
	ngx_http_handler_pt *handler =
		ngx_array_push(&core->phases[NGX_HTTP_ACCESS_PHASE].handlers);

	if (!handler)
		return NGX_ERROR;
	*handler = check_access;
	return NGX_OK;
}

static ngx_command_t commands[] = {
	{ .name = ngx_string("jenny_auth"),
	  .type = NGX_HTTP_MAIN_CONF | NGX_HTTP_SRV_CONF | NGX_HTTP_LOC_CONF | NGX_CONF_TAKE1,
	  .set = add_checker,
	  .conf = NGX_HTTP_LOC_CONF_OFFSET },
	ngx_null_command,
};

static ngx_http_module_t context = {
	.postconfiguration = install,
	.create_main_conf = create_settings,
	.create_loc_conf = create_settings,
	.merge_loc_conf = merge_settings,
};

ngx_module_t ngx_http_jenny_auth_module = {
	NGX_MODULE_V1,
	.ctx = &context,
	.commands = commands,
	.type = NGX_HTTP_MODULE,
	.init_process = start_worker,
};

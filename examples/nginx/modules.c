/* What nginx looks up in a dynamic module. */
#include "sandbox.h"

extern ngx_module_t ngx_http_jenny_gzip_module, ngx_http_jenny_auth_module;

ngx_module_t *ngx_modules[] = { &ngx_http_jenny_gzip_module, &ngx_http_jenny_auth_module, NULL };
char *ngx_module_names[] = { "ngx_http_jenny_gzip_module", "ngx_http_jenny_auth_module", NULL };

/* Our filter takes the place of nginx's own, after all that may change the body. */
char *ngx_module_order[] = { "ngx_http_jenny_gzip_module", "ngx_http_gzip_filter_module", NULL };

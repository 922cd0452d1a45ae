# `make nginx-module` builds the module, and puts Debian's nginx beside it.

NGINX := $(BUILD)/examples/nginx
NGINX_SOURCES := $(addprefix examples/nginx/,auth.c gzip.c modules.c sandbox.c)
NGINX_TREE := $(BUILD)/nginx-dev/usr/share/nginx/src
NGINX_HEADERS := $(NGINX_TREE)/objs/ngx_auto_config.h
NGINX_INCLUDES := $(addprefix -isystem $(NGINX_TREE)/,objs src/core src/event src/event/modules \
	src/os/unix src/http src/http/modules)
NGINX_FILES := $(addprefix $(NGINX)/,nginx ngx_http_jenny_module.so libchecker.so libcompressor.so)

.PHONY: nginx-module
nginx-module:
	@$(PACKAGES) build nginx
	@$(MAKE) $(PARALLEL) all $(NGINX_FILES)

# Installing either package would start a server on the host, so they are only unpacked.
$(NGINX)/nginx $(NGINX_HEADERS) &:
	mkdir -p $(NGINX) $(BUILD)/nginx-dev
	cd $(BUILD)/nginx-dev && apt-get -qq -o APT::Sandbox::User=root download nginx nginx-dev && \
		for package in *.deb; do dpkg-deb -x "$$package" . && rm "$$package"; done
	cd $(NGINX_TREE) && CFLAGS= ./configure --with-compat >configure.log
	install $(BUILD)/nginx-dev/usr/sbin/nginx $(NGINX)

$(NGINX)/ngx_http_jenny_module.so: $(NGINX_SOURCES) $(wildcard examples/nginx/*.h include/*) \
		$(NGINX_HEADERS) $(BUILD)/libjenny.so
	$(CC) $(CFLAGS) $(COMMON_FLAGS) $(NGINX_INCLUDES) -fPIC -shared $(NGINX_SOURCES) -o $@ \
		-L$(BUILD) -ljenny -Wl,-z,now,-rpath,'$$ORIGIN:$$ORIGIN/../..'

$(NGINX)/libchecker.so: private LDLIBS += -lcrypt
$(NGINX)/libcompressor.so: private LDLIBS += -lz
$(NGINX)/lib%.so: examples/nginx/%.c examples/nginx/guests.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(COMMON_FLAGS) -fPIC -shared $< -o $@ $(LDLIBS)

// It takes one name of each kind from library.c.
extern int shared_data;
extern __thread int shared_local;
int shared_function(void), member(void);
int main(void) { return shared_function() + shared_data + shared_local + member(); }

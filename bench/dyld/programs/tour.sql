-- A tour of SQLite's shell: journals, locks, mappings, indexes, temporary files, imports and backups.
.headers on
pragma journal_mode = wal;
pragma mmap_size = 10000000;
pragma cache_size = 50;
create table people(id integer primary key, name text unique, born date, score real, data blob);
with recursive n(i) as (values(1) union all select i + 1 from n where i < 20000)
insert into people
select i, printf('person %x', i * 7919), date('1950-01-01', '+' || i || ' days'), i * 37 % 1009 / 7.0, zeroblob(i % 200) from n;
create index by_score on people(score, born);
select count(*), round(avg(score), 6), min(born), max(name), sum(length(data)) from people;
.mode box
select strftime('%Y', born) / 10 * 10 as decade, count(*), round(total(score), 2) from people group by 1;
select name, score, rank() over (order by score desc) as place, lag(born) over (order by id) as before
from people order by place, id limit 5;
.mode json
select json_group_array(json_object('id', id, 'name', upper(name))) as found from people where name like '%abc%';
.mode list
select datetime(1700000000, 'unixepoch', 'localtime'), julianday('2000-01-01'), printf('%.3e %,d', 12345.678, 1234567);

create table log(what);
create trigger noted after delete on people begin insert into log values(old.name); end;
begin;
delete from people where id % 3 = 0;
savepoint inner;
update people set score = -score;
rollback to inner;
commit;
select count(*), (select count(*) from log), min(score) from people;
pragma wal_checkpoint(truncate);
pragma journal_mode = delete;
vacuum;
pragma integrity_check;

.mode csv
.once people.csv
select id, name, score from people order by name;
.import people.csv copied
select count(*), max(name) from copied;
.backup copy.db
attach 'copy.db' as copy;
select count(*) from copy.people natural join main.people;
select name, size from (select name, length(data) as size from fsdir('.') where name like '%.csv');
select hex(sha3_query('select * from people order by id'));
.schema log

.mode list
.headers off
with recursive
  x(x) as (values(-2.0) union all select x + 0.05 from x where x < 1.0),
  y(y) as (values(-1.0) union all select y + 0.1 from y where y < 1.0),
  orbit(turns, cx, cy, a, b) as (
    select 0, x, y, 0.0, 0.0 from x, y
    union all select turns + 1, cx, cy, a * a - b * b + cx, 2 * a * b + cy from orbit where a * a + b * b < 4 and turns < 20),
  escape_time(turns, cx, cy) as (select max(turns), cx, cy from orbit group by cy, cx)
select group_concat(substr(' .:*#', 1 + turns / 5, 1), '') from escape_time group by cy;
select 'done';

import { ChevronLeft, ChevronRight, Regex, Search, SearchX } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { PAGE_SIZE, pageNumber } from "../api/lists";
import type { Reading } from "../api/queries";
import { Refusal } from "../api/request";
import type { Page } from "../api/types";
import { count } from "../format";
import { amend, go, linkWith, param } from "../route";
import { IconButton } from "./Button";
import { Empty, Loaded } from "./Layout";
import { Table, type TableProps } from "./Table";

interface Props<T> extends TableProps<T> {
  list: Reading<Page<T>>;
  nouns: string;
  takesRegex?: boolean;
  /** What to show when there is nothing, even without a search. */
  empty: VNode;
}

/** A table with a search box and pages. */
export function Listing<T>({ list, nouns, takesRegex, empty, ...table }: Props<T>): VNode {
  const { data, error } = list;
  const isRefused = error instanceof Refusal && error.status === 400;
  const isPastTheEnd = isRefused || (data?.page === pageNumber() && data.items.length === 0);
  const mustTurnBack = pageNumber() > 1 && isPastTheEnd;
  useEffect(() => {
    if (mustTurnBack) amend({ page: undefined });
  }, [mustTurnBack]);

  return (
    <section class="card">
      <header>
        <SearchBox label={`Search ${nouns}`} takesRegex={takesRegex} />
        {data && data.items.length > 0 && <Pager page={data} />}
      </header>
      <Loaded from={list}>
        {({ items, total_count }) => {
          if (items.length > 0) return <Table rows={items} {...table} />;
          return total_count === 0 ? empty : <Empty icon={SearchX} title={`No ${nouns} match`} />;
        }}
      </Loaded>
    </section>
  );
}

function SearchBox({ label, takesRegex }: { label: string; takesRegex?: boolean }): VNode {
  const isRegex = Boolean(param("regex"));
  return (
    <div class="search">
      <Search size={15} />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        spellcheck={false}
        value={param("search")}
        onInput={(event) => amend({ search: event.currentTarget.value, page: undefined })}
      />
      {takesRegex && (
        <IconButton
          icon={Regex}
          label="Use a regular expression"
          aria-pressed={isRegex}
          onClick={() => amend({ regex: isRegex ? undefined : 1, page: undefined })}
        />
      )}
    </div>
  );
}

function Pager<T>({ page: { page, page_count, items, filtered_count } }: { page: Page<T> }): VNode {
  const before = (page - 1) * PAGE_SIZE;
  const turn = (by: number) => go(linkWith({ page: pageNumber() + by }));
  if (page_count <= 1) return <span class="pager">{count(filtered_count)} in all</span>;
  return (
    <nav class="pager" aria-label="Pages">
      {count(before + 1)}–{count(before + items.length)} of {count(filtered_count)}
      <IconButton
        icon={ChevronLeft}
        label="Previous page"
        disabled={pageNumber() <= 1}
        onClick={() => turn(-1)}
      />
      <IconButton
        icon={ChevronRight}
        label="Next page"
        disabled={pageNumber() >= page_count}
        onClick={() => turn(1)}
      />
    </nav>
  );
}
